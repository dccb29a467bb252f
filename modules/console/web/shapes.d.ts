// What the console reads of the API's replies. /openapi.json has the rest.

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>;
type Page = (query: URLSearchParams) => Promise<Child>;
type Tone = "good" | "busy" | "warn" | "bad" | "plain";

type List<T> = { items: T[]; next_cursor: string | null };
type Money = { amount: number; currency: string };
type StaffKey = { name: string; modules: string[] | null; read_only: boolean };

type SystemStatus = {
  process: Process;
  config: { refused: string | null; needs_restart: string[] };
  modules: Module[];
};
type Process = { id: string; pid: number; version: string; workers: boolean };
type Traffic = { requests: number; errors: number; latency: number[] };
type Module = {
  name: string;
  neighbours: { calls: string[]; follows: string[] };
  mode: "local" | "shadow" | "canary" | "remote";
  url: string | null;
  routes: string[];
  breaker: string | null;
  shadow: { sample_percent: number; routes: ShadowedRoute[] } | null;
  canary: { percent: number; calls: number; failed: number; slow: number; returned: string | null } | null;
  process: Process | null;
  traffic: Traffic | null;
  candidate: { process: Process; traffic: Traffic } | null;
  data: { database: string; moving: DataMove | null; old_copies: string[] } | null;
  subscriptions: Subscription[];
  problem: string | null;
  next: { step: string; safe: boolean; obstacles: string[] };
};
type DataMove = { from: string; to: string; step: string; percent: number };
type ShadowedRoute = {
  route: string;
  matched: number;
  differed: number;
  failed: number;
  match_rate: number | null;
  local: { p95_ms: number };
  candidate: { p95_ms: number };
  differences: { path: string; how: string; count: number }[];
};
type Subscription = {
  name: string;
  source: string;
  position: number;
  lag: number | null;
  parked: number;
  rebuilding: boolean;
  problem: string | null;
};
type ParkedEvent = {
  id: number;
  subscription: string;
  error: string | null;
  parked_at: string;
  event: { type: string; subject: string };
};

type Order = {
  id: string;
  number: string;
  status: string;
  reason: string | null;
  customer_id: string;
  email?: string;
  subtotal: Money;
  discount: Money;
  shipping: Money;
  tax: Money;
  tax_included?: boolean;
  total: Money;
  lines: { sku: string; title: string; quantity: number; unit_price: Money }[];
  shipping_address: Record<string, string>;
  created_at: string;
};
type Happening = { at: string; what: string; by?: string; detail?: string };
type StuckSaga = {
  order_id: string;
  return_id: string | null;
  step: string;
  failures: number;
  last_error: string | null;
  due_at: string | null;
};
type Return = {
  id: string;
  order_id: string;
  status: string;
  lines: { line: number; sku: string; quantity: number }[];
  amount: Money;
  reason: string | null;
  created_at: string;
};
type Payment = { status: string; captured: Money; refunded: Money };
type Refund = { amount: Money; status: string; origin: string; by: string | null; created_at: string };
type Shipment = { status: string; tracking_number: string | null; created_at: string };

type Product = {
  sku: string;
  title: string;
  prices: Money[];
  description: string | null;
  brand: string | null;
  category: string | null;
  active?: boolean;
  version: number;
};
type Stock = { on_hand: number; reserved: number; available: number; policy: string };
type Adjustment = { delta: number; on_hand: number; reason: string | null; actor: string; created_at: string };
type Import = {
  id: string;
  status: string;
  options: { dry_run: boolean };
  actor: string;
  total_rows: number | null;
  done_rows: number;
  counts: { created: number; changed: number; unchanged: number; skipped: number; notes: number };
  error: string | null;
  created_at: string;
};
type ImportNote = { line: number; kind: string; sku: string | null; reason: string };
type Channel = { name: string; disabled: boolean };
type Delivery = {
  id: string;
  event_type: string;
  status: string;
  next_attempt_at: string | null;
  attempts: { at: string; result: string }[];
};
