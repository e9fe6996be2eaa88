/* The parts of the API's answers that the page reads. Times and durations are in nanoseconds. */
declare namespace Api {
  type Dict<T> = Record<string, T>;

  interface Settings {
    HasACLs: boolean;
    UsesConsul: boolean;
    Label: { Text: string; BackgroundColor: string; TextColor: string };
    Consul: { BaseUIURL: string };
  }
  interface Token {
    AccessorID: string;
    SecretID: string;
    Name: string;
    Type: string;
    Policies: string[] | null;
    Roles: { Name: string }[] | null;
    ExpirationTime?: string | null;
  }

  interface JobName {
    ID: string;
    Namespace: string;
  }
  interface JobBasics extends JobName {
    Name: string;
    ParentID: string;
    Type: string;
    Status: string;
    Stop: boolean;
    SubmitTime: number;
  }
  type GroupSummary = Record<
    "Queued" | "Starting" | "Running" | "Complete" | "Failed" | "Lost" | "Unknown",
    number
  >;
  interface JobSummary {
    Summary: Dict<GroupSummary> | null;
  }
  interface JobStub extends JobBasics {
    Periodic: boolean;
    ParameterizedJob: boolean;
    JobSummary: JobSummary;
  }
  interface Job extends JobBasics {
    Version: number;
    Stable: boolean;
    JobModifyIndex: number;
    Datacenters: string[] | null;
    Periodic: { Spec: string; Specs: string[] | null; TimeZone: string } | null;
    ParameterizedJob: object | null;
    Dispatched: boolean;
    TaskGroups: Group[];
  }
  interface Group {
    Name: string;
    Count: number;
    Scaling: { Min: number; Max: number } | null;
    Services: { Name: string }[] | null;
    Tasks: Task[];
  }
  interface Task {
    Name: string;
    Driver: string;
    Services: { Name: string }[] | null;
    Resources: { CPU: number; MemoryMB: number };
  }
  interface Submission {
    Source: string;
    Format: string;
    Variables: string;
    VariableFlags: Dict<string> | null;
    Version: number;
  }

  interface FieldDiff {
    Type: string;
    Name: string;
    Old: string;
    New: string;
    Annotations: string[] | null;
  }
  interface Diff {
    Type: string;
    ID?: string;
    Name?: string;
    Fields: FieldDiff[] | null;
    Objects: Diff[] | null;
    TaskGroups?: Diff[] | null;
    Tasks?: Diff[] | null;
    Annotations?: string[] | null;
  }
  interface PlacementFailure {
    NodesEvaluated: number;
    CoalescedFailures: number;
    ConstraintFiltered: Dict<number> | null;
    DimensionExhausted: Dict<number> | null;
  }
  interface Plan {
    JobModifyIndex: number;
    Diff: Diff;
    Annotations: { DesiredTGUpdates: Dict<Dict<number>> | null } | null;
    FailedTGAllocs: Dict<PlacementFailure> | null;
    Catalog?: Dict<{ Summary: string }> | null;
    CatalogWarnings?: string[] | null;
    Warnings: string;
  }

  interface DeploymentGroup {
    AutoPromote: boolean;
    AutoRevert: boolean;
    Promoted: boolean;
    RequireProgressBy: string | null;
    DesiredTotal: number;
    DesiredCanaries: number;
    PlacedAllocs: number;
    HealthyAllocs: number;
    UnhealthyAllocs: number;
  }
  interface Deployment {
    ID: string;
    JobID: string;
    Namespace: string;
    JobVersion: number;
    Status: string;
    StatusDescription: string;
    TaskGroups: Dict<DeploymentGroup>;
  }

  interface TaskState {
    State: string;
    Failed: boolean;
    Restarts: number;
    StartedAt: string | null;
    Events: { Type: string; Time: number; DisplayMessage: string }[] | null;
  }
  interface AllocationBasics {
    ID: string;
    Name: string;
    Namespace: string;
    JobID: string;
    TaskGroup: string;
    NodeID: string;
    NodeName: string;
    ClientStatus: string;
    DesiredStatus: string;
    DeploymentStatus: { Healthy: boolean | null; Canary: boolean } | null;
    TaskStates: Dict<TaskState> | null;
    CreateTime: number;
    ModifyTime: number;
  }
  interface AllocationStub extends AllocationBasics {
    JobVersion: number;
  }
  interface Allocation extends AllocationBasics {
    Job: Job;
    PreviousAllocation: string;
    NextAllocation: string;
    Resources: { CPU: number; MemoryMB: number };
    AllocatedResources: { Shared: { Ports: { Label: string; HostIP: string; Value: number }[] | null } };
  }
  interface AllocationPage {
    Counts: Dict<number>;
    Matching: number;
    CPU: number;
    MemoryMB: number;
    Allocations: AllocationStub[];
  }
  interface Usage {
    Timestamp: number;
    ResourceUsage: { CpuStats: { TotalTicks: number }; MemoryStats: { RSS: number; Usage: number } };
  }
  interface LogFrame {
    Data?: string;
    Offset?: number;
  }

  interface NodeResources {
    Cpu: { CpuShares: number };
    Memory: { MemoryMB: number };
  }
  interface NodeStub {
    ID: string;
    Name: string;
    Datacenter: string;
    NodePool: string;
    NodeClass: string;
    Status: string;
    SchedulingEligibility: string;
    Drain: boolean;
    Drivers: Dict<{ Detected: boolean; Healthy: boolean }> | null;
    NodeResources: NodeResources;
    ReservedResources: NodeResources | null;
  }
  interface Node extends NodeStub {
    HTTPAddr: string;
    Attributes: Dict<string> | null;
    Meta: Dict<string> | null;
  }

  interface Change {
    Field: string;
    Old: string;
    New: string;
  }
  interface Moment {
    Time: number;
    Source: string;
    Kind: string;
    Severity: string;
    Text: string;
    AllocID: string;
    Task: string;
    Service: string;
    Check: string;
    Changes: Change[] | null;
  }
  interface Span {
    Kind: string;
    State: string;
    Start: number;
    End: number;
    Task: string;
    Service: string;
    Check: string;
    CheckID: string;
    Text: string;
  }
  interface Write {
    Time: number;
    Operation: string;
    Reason: string;
    AllocID: string;
    Text: string;
    Changes: Change[] | null;
    Skipped: number;
  }
  interface Check {
    Name: string;
    Status: string;
    Output: string;
    Since?: number;
  }
  interface Instance {
    ServiceID: string;
    Service: string;
    AllocID: string;
    JobID: string;
    NodeID: string;
    NodeName: string;
    Address: string;
    Port: number;
    Tags: string[] | null;
    Registered: boolean;
    Status: string;
    Trouble: string;
    Checks: Check[] | null;
  }
  interface Account {
    Severity: string;
    Findings: { Severity: string; Text: string; AllocID: string }[];
    Advice: { Setting: string; Current: string; Suggested: string; Text: string }[] | null;
    Timeline: Moment[] | null;
    Trimmed: string[] | null;
    Spans?: Span[] | null;
    Instances?: Instance[] | null;
    Writes?: Write[] | null;
  }
  interface Service {
    Name: string;
    Namespace: string;
    Registry: string;
    Jobs: string[] | null;
    Tags: string[] | null;
    Passing: number;
    Warning: number;
    Critical: number;
    Pending: number;
  }
  interface CatalogServices {
    Namespace: string;
    Services: {
      ServiceName: string;
      Tags: string[] | null;
      Passing: number;
      Warning: number;
      Critical: number;
    }[];
  }
  interface CatalogEntry extends Omit<Instance, "ServiceID" | "Service" | "Registered" | "Trouble"> {
    ID: string;
    ServiceName: string;
  }

  interface VariableStub {
    Path: string;
    Namespace: string;
    ModifyTime: number;
    ModifyIndex: number;
  }
  interface Variable extends VariableStub {
    Items: Dict<string>;
  }
}
