# Alerts that page are on what buyers feel. docs/operations.md says what to do about each.
groups:
  - name: buyers
    rules:
      - alert: BanyanDown
        expr: absent(banyan_build_info)
        for: 1m
        labels: {severity: page}
        annotations: {summary: No Banyan process can be scraped}

      - alert: CheckoutFailing
        expr: >
          sum(rate(banyan_http_request_seconds_count{route="POST /v1/orders", status=~"5.."}[5m]))
            / sum(rate(banyan_http_request_seconds_count{route="POST /v1/orders"}[5m])) > 0.01
        for: 2m
        labels: {severity: page}
        annotations: {summary: More than 1% of new orders get a server error}

      - alert: OrdersRefused
        expr: sum(rate(banyan_shed_total{what=~"orders|checkout"}[5m])) > 0
        for: 6m
        labels: {severity: page}
        annotations: {summary: Orders are being turned away because of load}

      - alert: CheckoutSlow
        expr: max(banyan_saga_backlog_seconds{saga="checkout"}) > 2 or sum(increase(banyan_saga_alerts_total[5m])) > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: Accepted orders are not being confirmed}

      - alert: PagesFailing
        expr: >
          sum(rate(banyan_http_request_seconds_count{route=~"GET /v1/.*", status=~"5.."}[5m]))
            / sum(rate(banyan_http_request_seconds_count{route=~"GET /v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: page}
        annotations: {summary: More than 5% of reads get a server error}

      - alert: PagesSlow
        expr: >
          histogram_quantile(0.99, sum by (le) (
            rate(banyan_http_request_seconds_bucket{route=~"GET /v1/(catalog|storefront)/.*"}[5m]))) > 0.5
        for: 10m
        labels: {severity: page}
        annotations: {summary: One product page in a hundred takes over half a second}

      - alert: DependencyDown
        expr: max by (dependency) (banyan_breaker_open{dependency!~"webhook.*"}) > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.dependency }} keeps failing"}

  - name: staff
    rules:
      - alert: SagaStuck
        expr: max by (saga) (banyan_sagas_stuck) > 0 or max by (saga) (banyan_saga_oldest_seconds) > 1800
        for: 1m
        labels: {severity: ticket}
        annotations: {summary: "A {{ $labels.saga }} is not finishing by itself"}

      - alert: EventsParked
        expr: max by (subscription) (banyan_events_parked) > 0
        for: 1m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.subscription }} has set events aside"}

      - alert: EventsBehind
        expr: >
          max by (subscription) (banyan_subscription_stalled) == 1
            or min by (subscription) (min_over_time(banyan_event_lag[5m])) > 200000
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.subscription }} has stopped or is far behind"}

      - alert: PoolFull
        expr: max by (module) (min_over_time(banyan_pool_in_use[2m]) / (banyan_pool_size > 0)) >= 1
        labels: {severity: ticket}
        annotations: {summary: "Every connection of {{ $labels.module }} is in use"}

      - alert: ConfigurationRefused
        expr: max(banyan_config_reload_failed) == 1
        for: 1m
        labels: {severity: ticket}
        annotations: {summary: A change to the configuration file was refused}
