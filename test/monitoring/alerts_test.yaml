# For "promtool test rules", which "make check-monitoring" runs.
rule_files: [../../charts/rollcall/monitoring/alerts.yaml]
tests:
- name: dead workers page, and a first version that is starting does not
  interval: 1m
  input_series:
  - {series: 'rollcall_condition{namespace="shop", name="orders", type="Available", status="False", reason="NoActivePollers"}', values: 1+0x9}
  - {series: 'rollcall_condition{namespace="shop", name="new", type="Available", status="False", reason="WaitingForPollers"}', values: 1+0x9}
  alert_rule_test:
  - {eval_time: 1m, alertname: RollcallWorkNotServed}
  - eval_time: 3m
    alertname: RollcallWorkNotServed
    exp_alerts:
    - exp_labels: {severity: critical, namespace: shop, name: orders}
      exp_annotations:
        summary: No worker of shop/orders polls a queue that has traffic.
        description: Run "rollcall why orders --namespace shop".
- name: a withdrawn release warns, and one that a person aborted does not
  interval: 1m
  input_series:
  - {series: 'rollcall_condition{namespace="shop", name="orders", type="Stalled", status="True", reason="AnalysisFailed"}', values: 1+0x9}
  - {series: 'rollcall_condition{namespace="shop", name="mail", type="Stalled", status="True", reason="Aborted"}', values: 1+0x9}
  alert_rule_test:
  - {eval_time: 0m, alertname: RollcallRolloutStalled}
  - eval_time: 2m
    alertname: RollcallRolloutStalled
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, name: orders, reason: AnalysisFailed}
      exp_annotations:
        summary: The rollout of shop/orders is stalled by AnalysisFailed.
        description: Run "rollcall why orders --namespace shop".
- name: a change of leader does not restart the clock
  interval: 1m
  input_series:
  - {series: 'rollcall_condition{namespace="shop", name="orders", type="Degraded", status="True", reason="CertificateExpiring", pod="a"}', values: 1+0x9 stale}
  - {series: 'rollcall_condition{namespace="shop", name="orders", type="Degraded", status="True", reason="CertificateExpiring", pod="b"}', values: _x10 1+0x9}
  alert_rule_test:
  - {eval_time: 14m, alertname: RollcallDegraded}
  - eval_time: 16m
    alertname: RollcallDegraded
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, name: orders}
      exp_annotations:
        summary: The WorkerDeployment shop/orders is Degraded.
        description: Run "rollcall why orders --namespace shop".
- name: each of two problems warns if it lasts
  interval: 1m
  input_series:
  - {series: 'rollcall_problems{namespace="shop", name="orders", reason="WorkflowsStuck"}', values: 1 1 1 2+0x6}
  - {series: 'rollcall_problems{namespace="shop", name="orders", reason="ActivitiesFailing"}', values: 1+0x9}
  - {series: 'rollcall_problems{namespace="shop", name="mail", reason="ActivitiesFailing"}', values: 1 1 stale}
  - {series: 'rollcall_problems{namespace="shop", name="mail", reason="CertificateExpiring"}', values: 1+0x9}
  alert_rule_test:
  - {eval_time: 4m, alertname: RollcallWorkflowsStuck}
  - {eval_time: 4m, alertname: RollcallActivitiesFailing}
  - eval_time: 6m
    alertname: RollcallWorkflowsStuck
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, name: orders}
      exp_annotations:
        summary: Workflows of shop/orders are stuck on a failing workflow task.
        description: Run "rollcall why orders --namespace shop".
  - eval_time: 6m
    alertname: RollcallActivitiesFailing
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, name: orders}
      exp_annotations:
        summary: Nearly all activities of a version of shop/orders fail.
        description: Run "rollcall why orders --namespace shop".
- name: only an outage that lasts warns
  interval: 1m
  input_series:
  - {series: 'rollcall_condition{namespace="shop", name="orders", type="ConnectionHealthy", status="False", reason="TemporalStateFetchFailed"}', values: 1+0x9}
  - {series: 'rollcall_condition{namespace="shop", name="mail", type="ConnectionHealthy", status="False", reason="TemporalStateFetchFailed"}', values: 1 1 stale}
  alert_rule_test:
  - {eval_time: 4m, alertname: RollcallCannotReachTemporal}
  - eval_time: 6m
    alertname: RollcallCannotReachTemporal
    exp_alerts:
    - exp_labels: {severity: warning, namespace: shop, name: orders}
      exp_annotations:
        summary: Rollcall cannot see or roll out shop/orders.
        description: Run "rollcall why orders --namespace shop".
- name: a standby alone is no leader
  interval: 1m
  input_series:
  - {series: 'leader_election_master_status{job="rollcall", pod="a"}', values: 1+0x5 stale}
  - {series: 'leader_election_master_status{job="rollcall", pod="b"}', values: 0+0x20}
  alert_rule_test:
  - {eval_time: 5m, alertname: RollcallHasNoLeader}
  - {eval_time: 9m, alertname: RollcallHasNoLeader}
  - eval_time: 12m
    alertname: RollcallHasNoLeader
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Rollcall controller is active, so every status may be stale.
        description: Run "rollcall doctor".
