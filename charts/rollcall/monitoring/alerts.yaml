groups:
- name: rollcall
  rules:
  - alert: RollcallWorkNotServed
    expr: max by (namespace, name) (rollcall_condition{type="Available", reason="NoActivePollers"})
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No worker of {{ $labels.namespace }}/{{ $labels.name }} polls a queue that has traffic.
      description: Run "rollcall why {{ $labels.name }} --namespace {{ $labels.namespace }}".
  - alert: RollcallRolloutStalled
    expr: max by (namespace, name, reason) (rollcall_condition{type="Stalled", status="True", reason!="Aborted"})
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: The rollout of {{ $labels.namespace }}/{{ $labels.name }} is stalled by {{ $labels.reason }}.
      description: Run "rollcall why {{ $labels.name }} --namespace {{ $labels.namespace }}".
  - alert: RollcallWorkflowsStuck
    expr: max by (namespace, name) (rollcall_problems{reason="WorkflowsStuck"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Workflows of {{ $labels.namespace }}/{{ $labels.name }} are stuck on a failing workflow task.
      description: Run "rollcall why {{ $labels.name }} --namespace {{ $labels.namespace }}".
  - alert: RollcallActivitiesFailing
    expr: max by (namespace, name) (rollcall_problems{reason="ActivitiesFailing"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Nearly all activities of a version of {{ $labels.namespace }}/{{ $labels.name }} fail.
      description: Run "rollcall why {{ $labels.name }} --namespace {{ $labels.namespace }}".
  - alert: RollcallDegraded
    expr: max by (namespace, name) (rollcall_condition{type="Degraded", status="True"})
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The WorkerDeployment {{ $labels.namespace }}/{{ $labels.name }} is Degraded.
      description: Run "rollcall why {{ $labels.name }} --namespace {{ $labels.namespace }}".
  - alert: RollcallCannotReachTemporal
    expr: max by (namespace, name) (rollcall_condition{type="ConnectionHealthy", status="False"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Rollcall cannot see or roll out {{ $labels.namespace }}/{{ $labels.name }}.
      description: Run "rollcall why {{ $labels.name }} --namespace {{ $labels.namespace }}".
  - alert: RollcallHasNoLeader
    expr: absent(leader_election_master_status{job="rollcall"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Rollcall controller is active, so every status may be stale.
      description: Run "rollcall doctor".
