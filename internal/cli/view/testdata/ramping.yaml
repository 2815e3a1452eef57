now: '2026-12-25T11:51:27Z'
object:
  apiVersion: temporal.io/v1alpha1
  kind: WorkerDeployment
  metadata: {creationTimestamp: '2026-12-25T11:51:02Z', generation: 2, name: orders, namespace: default}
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
    - {lastTransitionTime: '2026-12-25T11:51:04Z', message: Workers of v1-44d7 and v2-86b6 poll all their task queues., observedGeneration: 2,
      reason: ActivePollers, status: 'True', type: Available}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: Temporal answers through Connection "temporal"., observedGeneration: 2, reason: ConnectionHealthy,
      status: 'True', type: ConnectionHealthy}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: '', observedGeneration: 2, reason: AsExpected, status: 'False', type: Degraded}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: '', observedGeneration: 2, reason: DependenciesReady, status: 'True', type: DependenciesReady}
    - {lastTransitionTime: '2026-12-25T11:51:14Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.', observedGeneration: 2,
      reason: Ramping, status: 'True', type: Progressing}
    - {lastTransitionTime: '2026-12-25T11:51:14Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.', observedGeneration: 2,
      reason: Ramping, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-25T11:51:14Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.', observedGeneration: 2,
      reason: Ramping, status: 'True', type: Reconciling}
    - {lastTransitionTime: '2026-12-25T11:51:14Z', message: 'Version v2-86b6 gets 25% of new workflows: step 1 of 1, which lasts 30s.', observedGeneration: 2,
      reason: Ramping, status: 'False', type: RolloutComplete}
    currentVersion:
      buildID: v1-44d7
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v1-44d7, namespace: default, uid: 283d37eb-ce27-4605-bd56-03efcf6c22ae}
      healthySince: '2026-12-25T11:51:03Z'
      image: example.test/orders:v1
      pods: {ready: 2, wanted: 2}
      status: Current
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
    history:
    - {buildID: v2-86b6, image: 'example.test/orders:v2', outcome: InProgress, startedAt: '2026-12-25T11:51:14Z'}
    - {buildID: v1-44d7, endedAt: '2026-12-25T11:51:04Z', image: 'example.test/orders:v1', outcome: Completed, startedAt: '2026-12-25T11:51:02Z'}
    lastModifierIdentity: rollcall/df87a41b-8ab3-4347-bf59-fe91f4a02370
    managerIdentity: rollcall/df87a41b-8ab3-4347-bf59-fe91f4a02370
    observedConnectionRef: {name: temporal}
    observedGeneration: 2
    targetVersion:
      analysis:
        current: {bad: 0, started: 10}
        target: {bad: 0, started: 2}
      buildID: v2-86b6
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v2-86b6, namespace: default, uid: a950541a-cb29-4141-bec0-0a10f39a2b97}
      healthySince: '2026-12-25T11:51:15Z'
      image: example.test/orders:v2
      pods: {ready: 2, wanted: 2}
      rampLastModifiedAt: '2026-12-25T11:51:16Z'
      rampPercentage: 25
      rampingSince: '2026-12-25T11:51:16Z'
      status: Ramping
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
      testWorkflows:
      - {runID: 01a2ad0a-7e49-755b-93a0-681aca06d62b, status: Completed, taskQueue: orders, workflowID: 'test-default/orders:v2-86b6-orders'}
    versionConflictToken: AQAAAA7iwE+0Cc8Wf///
    versionCount: 2
pods:
- metadata:
    creationTimestamp: '2026-12-25T11:51:03Z'
    labels: {pod-template-hash: 54f688fd97, temporal.io/build-id: v1-44d7, temporal.io/deployment-name: orders}
    name: orders-v1-44d7-54f688fd97-dffr2
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-25T11:51:03Z'
    labels: {pod-template-hash: 54f688fd97, temporal.io/build-id: v1-44d7, temporal.io/deployment-name: orders}
    name: orders-v1-44d7-54f688fd97-jkmvw
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-25T11:51:14Z'
    labels: {pod-template-hash: 86f6f47f88, temporal.io/build-id: v2-86b6, temporal.io/deployment-name: orders}
    name: orders-v2-86b6-86f6f47f88-b8c8j
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-25T11:51:14Z'
    labels: {pod-template-hash: 86f6f47f88, temporal.io/build-id: v2-86b6, temporal.io/deployment-name: orders}
    name: orders-v2-86b6-86f6f47f88-xs64c
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
