# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy shop raises nothing
    interval: 1m
    input_series:
      - {series: banyan_build_info, values: 1x20}
      - {series: 'banyan_http_request_seconds_count{route="POST /v1/orders", status="201"}', values: 0+600x20}
      - {series: 'banyan_http_request_seconds_count{route="POST /v1/orders", status="422"}', values: 0+60x20}
      - {series: 'banyan_shed_total{what="search"}', values: 0+60x20}
      - {series: 'banyan_breaker_open{dependency="payments"}', values: 0x20}
      - {series: 'banyan_pool_in_use{module="payments"}', values: 0x20}
      - {series: 'banyan_pool_size{module="payments"}', values: 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 15m, exp_samples: []}

  - name: a shop in trouble raises each alert
    interval: 1m
    input_series:
      - {series: 'banyan_http_request_seconds_count{route="POST /v1/orders", status="201"}', values: 0+600x20}
      - {series: 'banyan_http_request_seconds_count{route="POST /v1/orders", status="503"}', values: 0+60x20}
      - {series: 'banyan_http_request_seconds_count{route="GET /v1/orders", status="500"}', values: 0+60x20}
      - {series: 'banyan_http_request_seconds_bucket{route="GET /v1/catalog/products", le="1"}', values: 0+60x20}
      - {series: 'banyan_http_request_seconds_bucket{route="GET /v1/catalog/products", le="+Inf"}', values: 0+60x20}
      - {series: 'banyan_shed_total{what="checkout"}', values: 0+60x20}
      - {series: 'banyan_saga_alerts_total{saga="checkout", step="charge"}', values: 0+1x20}
      - {series: 'banyan_breaker_open{dependency="payments"}', values: 1x20}
      - {series: 'banyan_sagas_stuck{saga="checkout"}', values: 1x20}
      - {series: 'banyan_events_parked{subscription="orders.shipments"}', values: 1x20}
      - {series: 'banyan_subscription_stalled{subscription="orders.shipments"}', values: 1x20}
      - {series: 'banyan_pool_in_use{module="orders"}', values: 5x20}
      - {series: 'banyan_pool_size{module="orders"}', values: 5x20}
      - {series: banyan_config_reload_failed, values: 1x20}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 12}]
