// What the routes under /api/v1 give. The Rust types are in src/run/health/report.rs and src/commands/console.

/** What `/api/v1/overview` gives. */
export interface Report {
  pipeline: string;
  mode: "run" | "replay";
  phase: "starting" | "running" | "stopped" | "finished";
  run_id: string | null;
  clock: string | null;
  overload_step: string;
  latency: { p50_seconds: number; p99_seconds: number } | null;
  diagnoses: Diagnosis[];
  sources: { name: string; partitions: Partition[] }[];
  scopes: Scope[];
  ranked: boolean;
  totals: { scopes: number; fired: number; troubled: number; disabled: number; described: number; versions: number };
  fitting: number;
  skipped: number;
  limit: number;
  chosen: Scope | null;
  searchable: string[];
}

export interface Choices {
  tags: string[];
  authors: string[];
}

export interface Rule {
  id?: string;
  title?: string;
  severity?: string;
  tags: string[];
  author?: string;
  description?: string;
  references: string[];
}

export interface Diagnosis {
  code: string;
  severity: "warning" | "note";
  source: string | null;
  scope: string | null;
  what: string;
  advice: string;
  example: string | null;
}

export interface Partition {
  partition: number;
  log: string;
  state: "active" | "idle" | "ended";
  records: number;
  rate: number | null;
  watermark: string | null;
  lag_seconds: number | null;
  backlog: number | null;
  holds_back: string[];
}

export type Stage =
  "read" | "quarantined" | "duplicate" | "unmatched" | "unresolved" | "late" | "shed" | "admitted" | "emitted";

export interface Scope {
  name: string;
  rule?: Rule;
  enabled: boolean;
  warnings: string[];
  watermark: string | null;
  settled: string | null;
  ended: boolean;
  held_by: { source: string; partition: number; behind_seconds: number | null } | null;
  suspended: boolean;
  funnel: Record<Stage, number>;
  roles: Role[];
  roles_since_upgrade: boolean;
  excluded_by_null: { role: string; field: string; events: number }[];
  budget_bytes: number | null;
  state_bytes: Record<string, number> | null;
  allowed_lateness_seconds: number;
  too_late: { up_to_seconds: number; events: number }[];
}

export interface Role {
  name: string;
  source: string;
  matched: number;
  admitted: number;
  reads_context: boolean;
}

/** What tells the page that a search may have another answer now. */
export interface Output {
  run: string;
  versions: string;
}

export interface Head {
  id: string;
  version: number;
  status: string;
  scope: string;
  entity: string;
  window: { start: string | null; end: string | null };
  confidence: number;
  counts: Record<string, number>;
  emitted_at: string;
}

export interface Listing {
  correlations: Head[];
  rules: Record<string, Rule>;
  complete: boolean;
  skipped: number;
  older: string | null;
  newer: string | null;
}

export interface Gap {
  reason: string;
  from: string | null;
  to: string | null;
}

export interface Version extends Head {
  values: Record<string, string>;
  replaced_by: string | null;
  gaps: Gap[];
  idle: string[];
  changes: string[];
  retracted_because: string[];
}

export interface Evidence {
  role: string;
  source: string;
  id: string;
  time: string;
  fields: string | null;
  version: number;
  arrived_by: string;
  late: boolean;
  cited: boolean;
}

export interface History {
  rule: Rule | null;
  versions: Version[];
  evidence: Evidence[];
  cut: { role: string; count: number; cited: number }[];
  complete: boolean;
}
