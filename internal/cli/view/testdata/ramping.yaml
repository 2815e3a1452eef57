now: '2026-12-26T20:24:59Z'
object:
  apiVersion: temporal.io/v1alpha1
  kind: WorkerDeployment
  metadata:
    annotations: {}
    creationTimestamp: '2026-12-26T20:24:39Z'
    generation: 2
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
    conditions:
    - {lastTransitionTime: '2026-12-26T20:24:40Z', message: Workers of v1-44d7 and v2-86b6 poll all their task queues., observedGeneration: 2,
      reason: ActivePollers, status: 'True', type: Available}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: Temporal answers through Connection "temporal"., observedGeneration: 2,
      reason: ConnectionHealthy, status: 'True', type: ConnectionHealthy}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: '', observedGeneration: 2, reason: AsExpected, status: 'False', type: Degraded}
    - {lastTransitionTime: '2026-12-26T20:24:39Z', message: '', observedGeneration: 2, reason: DependenciesReady, status: 'True', type: DependenciesReady}
    - {lastTransitionTime: '2026-12-26T20:24:44Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.',
      observedGeneration: 2, reason: Ramping, status: 'True', type: Progressing}
    - {lastTransitionTime: '2026-12-26T20:24:44Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.',
      observedGeneration: 2, reason: Ramping, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-26T20:24:44Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.',
      observedGeneration: 2, reason: Ramping, status: 'True', type: Reconciling}
    - {lastTransitionTime: '2026-12-26T20:24:44Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.',
      observedGeneration: 2, reason: Ramping, status: 'False', type: RolloutComplete}
    currentVersion:
      buildID: v1-44d7
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v1-44d7, namespace: default, uid: c1b652eb-9b6b-49aa-a196-b38f4e2bca76}
      healthySince: '2026-12-26T20:24:39Z'
      image: example.test/orders:v1
      pods: {ready: 2, wanted: 2}
      revisionHash: 0e3909188c9b3b9505fd85f7b59f94aa
      status: Current
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
    history:
    - {buildID: v2-86b6, image: 'example.test/orders:v2', outcome: InProgress, startedAt: '2026-12-26T20:24:44Z'}
    - {buildID: v1-44d7, endedAt: '2026-12-26T20:24:40Z', image: 'example.test/orders:v1', outcome: Completed, startedAt: '2026-12-26T20:24:39Z'}
    holds:
    - {message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.', type: Step}
    lastModifierIdentity: rollcall/5221c841-be8d-4be1-aa13-970794708b04
    managerIdentity: rollcall/5221c841-be8d-4be1-aa13-970794708b04
    observedConnectionRef: {name: temporal}
    observedGeneration: 2
    targetVersion:
      analysis:
        current: {bad: 0, started: 33}
        target: {bad: 0, started: 11}
      buildID: v2-86b6
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v2-86b6, namespace: default, uid: fe71c279-3a92-4246-beff-065df7b9a977}
      healthySince: '2026-12-26T20:24:45Z'
      image: example.test/orders:v2
      pods: {ready: 2, wanted: 2}
      rampLastModifiedAt: '2026-12-26T20:24:46Z'
      rampPercentage: 25
      rampingSince: '2026-12-26T20:24:46Z'
      revisionHash: f8b6d67d0804c782bc547990721416cd
      status: Ramping
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
      testWorkflows:
      - {runID: 01a2b406-fbb8-7c8e-8686-6fd51c0b9c9a, status: Completed, taskQueue: orders, workflowID: 'test-default/orders:v2-86b6-orders'}
    versionConflictToken: AQAAAA7iwhmOKHW+Dv//
    versionCount: 2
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
