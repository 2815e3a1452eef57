now: '2026-12-26T20:25:35Z'
object:
  apiVersion: temporal.io/v1alpha1
  kind: WorkerDeployment
  metadata:
    annotations: {rollcall.dev/pause: 'v2-86b6 at=2026-12-26T20:24:59.502Z', rollcall.dev/promote: 'v2-86b6 at=2026-12-26T20:24:59.873Z'}
    creationTimestamp: '2026-12-26T20:24:39Z'
    generation: 5
    name: orders
    namespace: default
  spec:
    replicas: 2
    rollout:
      analysis: {}
      gate: {workflowType: SmokeTest}
      steps:
      - {pauseDuration: 30s, rampPercentage: 25}
      strategy: Progressive
    sunset: {deleteDelay: 3s, scaledownDelay: 2s}
    workerOptions:
      connectionRef: {name: temporal}
      temporalNamespace: default
  status:
    answers:
    - {accepted: true, message: The rollout of v2-86b6 is paused at 25%., time: '2026-12-26T20:24:59Z', value: 'v2-86b6 at=2026-12-26T20:24:59.502Z',
      verb: pause}
    - {accepted: true, message: 'Promoted. As soon as its workers, gate and dependencies allow, Rollcall will make v2-86b6 current.',
      time: '2026-12-26T20:25:00Z', value: 'v2-86b6 at=2026-12-26T20:24:59.873Z', verb: promote}
    conditions:
    - {lastTransitionTime: '2026-12-26T20:24:40Z', message: Workers of v2-86b6 poll all their task queues., observedGeneration: 5, reason: ActivePollers,
      status: 'True', type: Available}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: Temporal answers through Connection "temporal"., observedGeneration: 5,
      reason: ConnectionHealthy, status: 'True', type: ConnectionHealthy}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: '', observedGeneration: 5, reason: AsExpected, status: 'False', type: Degraded}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: '', observedGeneration: 5, reason: DependenciesReady, status: 'True', type: DependenciesReady}
    - {lastTransitionTime: '2026-12-26T20:25:33Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 25%, 10 of its 10 workflows
        failed, timed out or got stuck, against 0 of 34 on v2-86b6. Examples: "order-232", "order-231", "order-230". v2-86b6 still serves
        all traffic. Revert the spec to v2-86b6, release another version, or retry. To retry, run: rollcall retry orders -n default',
      observedGeneration: 5, reason: AnalysisFailed, status: 'False', type: Progressing}
    - {lastTransitionTime: '2026-12-26T20:25:10Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 25%, 10 of its 10 workflows
        failed, timed out or got stuck, against 0 of 34 on v2-86b6. Examples: "order-232", "order-231", "order-230". v2-86b6 still serves
        all traffic. Revert the spec to v2-86b6, release another version, or retry. To retry, run: rollcall retry orders -n default',
      observedGeneration: 5, reason: AnalysisFailed, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-26T20:25:10Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 25%, 10 of its 10 workflows
        failed, timed out or got stuck, against 0 of 34 on v2-86b6. Examples: "order-232", "order-231", "order-230". v2-86b6 still serves
        all traffic. Revert the spec to v2-86b6, release another version, or retry. To retry, run: rollcall retry orders -n default',
      observedGeneration: 5, reason: AnalysisFailed, status: 'False', type: RolloutComplete}
    - {lastTransitionTime: '2026-12-26T20:25:33Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 25%, 10 of its 10 workflows
        failed, timed out or got stuck, against 0 of 34 on v2-86b6. Examples: "order-232", "order-231", "order-230". v2-86b6 still serves
        all traffic. Revert the spec to v2-86b6, release another version, or retry. To retry, run: rollcall retry orders -n default',
      observedGeneration: 5, reason: AnalysisFailed, status: 'True', type: Stalled}
    currentVersion:
      buildID: v2-86b6
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v2-86b6, namespace: default, uid: fe71c279-3a92-4246-beff-065df7b9a977}
      healthySince: '2026-12-26T20:24:45Z'
      image: example.test/orders:v2
      pods: {ready: 2, wanted: 2}
      revisionHash: f8b6d67d0804c782bc547990721416cd
      status: Current
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
    deprecatedVersions:
    - buildID: v1-44d7
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v1-44d7, namespace: default, uid: c1b652eb-9b6b-49aa-a196-b38f4e2bca76}
      healthySince: '2026-12-26T20:24:39Z'
      image: example.test/orders:v1
      keptBy: open pinned workflows, the oldest "order-1"
      pods: {ready: 2, wanted: 2}
      revisionHash: 0e3909188c9b3b9505fd85f7b59f94aa
      status: Draining
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
    history:
    - {buildID: v5-ordersfail-4b65, endedAt: '2026-12-26T20:25:33Z', image: 'example.test/orders:v5-ordersfail', outcome: Withdrawn,
      reason: AnalysisFailed, startedAt: '2026-12-26T20:25:21Z'}
    - {buildID: v4-unpullable-c845, endedAt: '2026-12-26T20:25:22Z', image: 'example.test/orders:v4-unpullable', outcome: Superseded,
      startedAt: '2026-12-26T20:25:13Z'}
    - {buildID: v3-gatefails-cbdd, endedAt: '2026-12-26T20:25:13Z', image: 'example.test/orders:v3-gatefails', outcome: Failed, reason: GateWorkflowFailed,
      startedAt: '2026-12-26T20:25:10Z'}
    - buildID: v2-86b6
      endedAt: '2026-12-26T20:25:00Z'
      image: example.test/orders:v2
      outcome: Completed
      startedAt: '2026-12-26T20:24:44Z'
      steering:
      - {accepted: true, message: The rollout of v2-86b6 is paused at 25%., time: '2026-12-26T20:24:59Z', value: 'v2-86b6 at=2026-12-26T20:24:59.502Z',
        verb: pause}
      - {accepted: true, message: 'Promoted. As soon as its workers, gate and dependencies allow, Rollcall will make v2-86b6 current.',
        time: '2026-12-26T20:25:00Z', value: 'v2-86b6 at=2026-12-26T20:24:59.873Z', verb: promote}
    - {buildID: v1-44d7, endedAt: '2026-12-26T20:24:40Z', image: 'example.test/orders:v1', outcome: Completed, startedAt: '2026-12-26T20:24:39Z'}
    holds:
    - {advice: 'Revert the spec to v2-86b6, release another version, or retry.', buildID: v5-ordersfail-4b65, message: 'Version v5-ordersfail-4b65
        was withdrawn. At 25%, 10 of its 10 workflows failed, timed out or got stuck, against 0 of 34 on v2-86b6. Examples: "order-232",
        "order-231", "order-230".', type: AnalysisFailed, verb: retry, workflowID: order-232}
    lastModifierIdentity: rollcall/5221c841-be8d-4be1-aa13-970794708b04
    managerIdentity: rollcall/5221c841-be8d-4be1-aa13-970794708b04
    observedConnectionRef: {name: temporal}
    observedGeneration: 5
    targetVersion:
      analysis:
        badWorkflows: [order-232, order-231, order-230]
        current: {bad: 0, started: 34}
        target: {bad: 10, started: 10}
      buildID: v5-ordersfail-4b65
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v5-ordersfail-4b65, namespace: default, uid: 714c073e-d3f0-47a2-8151-fb96ddf772ae}
      healthySince: '2026-12-26T20:25:22Z'
      image: example.test/orders:v5-ordersfail
      openWorkflows:
        {open: 12, stuck: 9, types: [Order], oldestStartedAt: '2026-12-26T20:25:24Z', countedAt: '2026-12-26T20:25:33Z'}
      pinnedWorkflows: 12
      pods: {ready: 2, wanted: 2}
      revisionHash: 0f44a1d9b907de10a4a76aa3167176fc
      status: Draining
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
      testWorkflows:
      - {runID: 01a2b407-8c78-7e27-8fdf-d4ed2505d9d9, status: Completed, taskQueue: orders, workflowID: 'test-default/orders:v5-ordersfail-4b65-orders'}
    versionConflictToken: AQAAAA7iwhm9IiCkrv//
    versionCount: 3
pods:
- metadata:
    creationTimestamp: '2026-12-26T20:24:39Z'
    labels: {pod-template-hash: 6f4dc8974b, temporal.io/build-id: v1-44d7, temporal.io/deployment-name: orders}
    name: orders-v1-44d7-6f4dc8974b-668j8
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-26T20:24:39Z'
    labels: {pod-template-hash: 6f4dc8974b, temporal.io/build-id: v1-44d7, temporal.io/deployment-name: orders}
    name: orders-v1-44d7-6f4dc8974b-rqblr
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-26T20:24:44Z'
    labels: {pod-template-hash: cddb48f75, temporal.io/build-id: v2-86b6, temporal.io/deployment-name: orders}
    name: orders-v2-86b6-cddb48f75-hp64f
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-26T20:24:44Z'
    labels: {pod-template-hash: cddb48f75, temporal.io/build-id: v2-86b6, temporal.io/deployment-name: orders}
    name: orders-v2-86b6-cddb48f75-lwc4z
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-26T20:25:21Z'
    labels: {pod-template-hash: 67cfc868f6, temporal.io/build-id: v5-ordersfail-4b65, temporal.io/deployment-name: orders}
    name: orders-v5-ordersfail-4b65-67cfc868f6-cxvd8
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-26T20:25:21Z'
    labels: {pod-template-hash: 67cfc868f6, temporal.io/build-id: v5-ordersfail-4b65, temporal.io/deployment-name: orders}
    name: orders-v5-ordersfail-4b65-67cfc868f6-dnsc4
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
