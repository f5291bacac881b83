// What the page adds to the data that it is given.

type Unranged = TraceReport["unranged"][number];

/** The rows that the page adds have no calls. */
type OperatorRow = Pick<Operator, "name" | "async" | "inclusive_s" | "self_s" | "share_pct"> &
  Partial<Operator>;
