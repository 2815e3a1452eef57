now: '2026-12-26T20:25:12Z'
object:
  apiVersion: temporal.io/v1alpha1
  kind: WorkerDeployment
  metadata:
    annotations: {rollcall.dev/pause: 'v2-86b6 at=2026-12-26T20:24:59.502Z', rollcall.dev/promote: 'v2-86b6 at=2026-12-26T20:24:59.873Z'}
    creationTimestamp: '2026-12-26T20:24:39Z'
    generation: 3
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
    - {lastTransitionTime: '2026-12-26T20:24:40Z', message: Workers of v2-86b6 poll all their task queues., observedGeneration: 3, reason: ActivePollers,
      status: 'True', type: Available}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: Temporal answers through Connection "temporal"., observedGeneration: 3,
      reason: ConnectionHealthy, status: 'True', type: ConnectionHealthy}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: '', observedGeneration: 3, reason: AsExpected, status: 'False', type: Degraded}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: '', observedGeneration: 3, reason: DependenciesReady, status: 'True', type: DependenciesReady}
    - {lastTransitionTime: '2026-12-26T20:25:11Z', message: 'The gate on "orders" of version v3-gatefails-cbdd failed: the test order
        came to the wrong total. v2-86b6 still serves all traffic. Release a new version, or change the gate or its input to run it
        again. The gate''s workflow ID is "test-default/orders:v3-gatefails-cbdd-orders". To retry, run: rollcall retry orders -n default',
      observedGeneration: 3, reason: GateWorkflowFailed, status: 'False', type: Progressing}
    - {lastTransitionTime: '2026-12-26T20:25:10Z', message: 'The gate on "orders" of version v3-gatefails-cbdd failed: the test order
        came to the wrong total. v2-86b6 still serves all traffic. Release a new version, or change the gate or its input to run it
        again. The gate''s workflow ID is "test-default/orders:v3-gatefails-cbdd-orders". To retry, run: rollcall retry orders -n default',
      observedGeneration: 3, reason: GateWorkflowFailed, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-26T20:25:10Z', message: 'The gate on "orders" of version v3-gatefails-cbdd failed: the test order
        came to the wrong total. v2-86b6 still serves all traffic. Release a new version, or change the gate or its input to run it
        again. The gate''s workflow ID is "test-default/orders:v3-gatefails-cbdd-orders". To retry, run: rollcall retry orders -n default',
      observedGeneration: 3, reason: GateWorkflowFailed, status: 'False', type: RolloutComplete}
    - {lastTransitionTime: '2026-12-26T20:25:11Z', message: 'The gate on "orders" of version v3-gatefails-cbdd failed: the test order
        came to the wrong total. v2-86b6 still serves all traffic. Release a new version, or change the gate or its input to run it
        again. The gate''s workflow ID is "test-default/orders:v3-gatefails-cbdd-orders". To retry, run: rollcall retry orders -n default',
      observedGeneration: 3, reason: GateWorkflowFailed, status: 'True', type: Stalled}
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
    - {buildID: v3-gatefails-cbdd, image: 'example.test/orders:v3-gatefails', outcome: InProgress, startedAt: '2026-12-26T20:25:10Z'}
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
    - {advice: 'Release a new version, or change the gate or its input to run it again.', message: 'The gate on "orders" of version
        v3-gatefails-cbdd failed: the test order came to the wrong total.', type: GateFailed, verb: retry, workflowID: 'test-default/orders:v3-gatefails-cbdd-orders'}
    lastModifierIdentity: rollcall/5221c841-be8d-4be1-aa13-970794708b04
    managerIdentity: rollcall/5221c841-be8d-4be1-aa13-970794708b04
    observedConnectionRef: {name: temporal}
    observedGeneration: 3
    targetVersion:
      buildID: v3-gatefails-cbdd
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v3-gatefails-cbdd, namespace: default, uid: 08798aeb-2731-4ac9-a85d-57fe010094ab}
      healthySince: '2026-12-26T20:25:10Z'
      image: example.test/orders:v3-gatefails
      pods: {ready: 2, wanted: 2}
      revisionHash: caff1de999b4fe11a0f4158ddac1738c
      status: Inactive
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
      testWorkflows:
      - {runID: 01a2b407-5e59-747b-ab08-f6eaf4bbf5f3, status: Failed, taskQueue: orders, workflowID: 'test-default/orders:v3-gatefails-cbdd-orders'}
    versionConflictToken: AQAAAA7iwhmcB4sU4v//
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
    creationTimestamp: '2026-12-26T20:25:10Z'
    labels: {pod-template-hash: 67d97dd676, temporal.io/build-id: v3-gatefails-cbdd, temporal.io/deployment-name: orders}
    name: orders-v3-gatefails-cbdd-67d97dd676-drt7l
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-26T20:25:10Z'
    labels: {pod-template-hash: 67d97dd676, temporal.io/build-id: v3-gatefails-cbdd, temporal.io/deployment-name: orders}
    name: orders-v3-gatefails-cbdd-67d97dd676-m4q6t
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
