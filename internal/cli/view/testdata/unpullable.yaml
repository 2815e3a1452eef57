now: '2026-12-25T11:51:54Z'
object:
  apiVersion: temporal.io/v1alpha1
  kind: WorkerDeployment
  metadata:
    annotations: {rollcall.dev/pause: 'v2-86b6 at=2026-12-25T11:51:27.970Z', rollcall.dev/promote: 'v2-86b6 at=2026-12-25T11:51:29.077Z'}
    creationTimestamp: '2026-12-25T11:51:02Z'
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
    - {accepted: true, message: The rollout of v2-86b6 is paused at 25%., time: '2026-12-25T11:51:28Z', value: 'v2-86b6 at=2026-12-25T11:51:27.970Z',
      verb: pause}
    - {accepted: true, message: 'Promoted. As soon as its workers, gate and dependencies allow, Rollcall will make v2-86b6 current.', time: '2026-12-25T11:51:29Z',
      value: 'v2-86b6 at=2026-12-25T11:51:29.077Z', verb: promote}
    conditions:
    - {lastTransitionTime: '2026-12-25T11:51:04Z', message: Workers of v2-86b6 poll all their task queues., observedGeneration: 5, reason: ActivePollers,
      status: 'True', type: Available}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: Temporal answers through Connection "temporal"., observedGeneration: 5, reason: ConnectionHealthy,
      status: 'True', type: ConnectionHealthy}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: '', observedGeneration: 5, reason: AsExpected, status: 'False', type: Degraded}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: '', observedGeneration: 5, reason: DependenciesReady, status: 'True', type: DependenciesReady}
    - {lastTransitionTime: '2026-12-25T11:51:48Z', message: 'Version v4-unpullable-c845 has no ready pods: container "worker" cannot pull example.test/orders:v4-unpullable
        (ImagePullBackOff). v2-86b6 still serves all traffic.', observedGeneration: 5, reason: WaitingForPollers, status: 'True', type: Progressing}
    - {lastTransitionTime: '2026-12-25T11:51:48Z', message: 'Version v4-unpullable-c845 has no ready pods: container "worker" cannot pull example.test/orders:v4-unpullable
        (ImagePullBackOff). v2-86b6 still serves all traffic.', observedGeneration: 5, reason: WaitingForPollers, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-25T11:51:48Z', message: 'Version v4-unpullable-c845 has no ready pods: container "worker" cannot pull example.test/orders:v4-unpullable
        (ImagePullBackOff). v2-86b6 still serves all traffic.', observedGeneration: 5, reason: WaitingForPollers, status: 'True', type: Reconciling}
    - {lastTransitionTime: '2026-12-25T11:51:48Z', message: 'Version v4-unpullable-c845 has no ready pods: container "worker" cannot pull example.test/orders:v4-unpullable
        (ImagePullBackOff). v2-86b6 still serves all traffic.', observedGeneration: 5, reason: WaitingForPollers, status: 'False', type: RolloutComplete}
    currentVersion:
      buildID: v2-86b6
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v2-86b6, namespace: default, uid: a950541a-cb29-4141-bec0-0a10f39a2b97}
      healthySince: '2026-12-25T11:51:15Z'
      image: example.test/orders:v2
      pods: {ready: 2, wanted: 2}
      status: Current
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
    deprecatedVersions:
    - buildID: v1-44d7
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v1-44d7, namespace: default, uid: 283d37eb-ce27-4605-bd56-03efcf6c22ae}
      healthySince: '2026-12-25T11:51:03Z'
      image: example.test/orders:v1
      keptBy: open pinned workflows, the oldest "31492240-7261-449c-8cfe-6c21748fda0d"
      pods: {ready: 2, wanted: 2}
      status: Draining
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
    - buildID: v3-gatefails-cbdd
      drainedSince: '2026-12-25T11:51:45Z'
      eligibleForDeletion: true
      image: example.test/orders:v3-gatefails
      keptBy: Temporal, which keeps a version's record while it remembers pollers
      status: Drained
      taskQueues:
      - {activity: NoPollers, name: orders, workflow: NoPollers}
    history:
    - {buildID: v4-unpullable-c845, image: 'example.test/orders:v4-unpullable', outcome: InProgress, startedAt: '2026-12-25T11:51:48Z'}
    - {buildID: v3-gatefails-cbdd, endedAt: '2026-12-25T11:51:46Z', image: 'example.test/orders:v3-gatefails', outcome: Failed, reason: GateWorkflowFailed,
      startedAt: '2026-12-25T11:51:40Z'}
    - buildID: v2-86b6
      endedAt: '2026-12-25T11:51:29Z'
      image: example.test/orders:v2
      outcome: Completed
      startedAt: '2026-12-25T11:51:14Z'
      steering:
      - {accepted: true, message: The rollout of v2-86b6 is paused at 25%., time: '2026-12-25T11:51:28Z', value: 'v2-86b6 at=2026-12-25T11:51:27.970Z',
        verb: pause}
      - {accepted: true, message: 'Promoted. As soon as its workers, gate and dependencies allow, Rollcall will make v2-86b6 current.', time: '2026-12-25T11:51:29Z',
        value: 'v2-86b6 at=2026-12-25T11:51:29.077Z', verb: promote}
    - {buildID: v1-44d7, endedAt: '2026-12-25T11:51:04Z', image: 'example.test/orders:v1', outcome: Completed, startedAt: '2026-12-25T11:51:02Z'}
    lastModifierIdentity: rollcall/df87a41b-8ab3-4347-bf59-fe91f4a02370
    managerIdentity: rollcall/df87a41b-8ab3-4347-bf59-fe91f4a02370
    observedConnectionRef: {name: temporal}
    observedGeneration: 5
    targetVersion:
      buildID: v4-unpullable-c845
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v4-unpullable-c845, namespace: default, uid: 741e81fc-40c6-40f8-9ffa-9bf32aca608c}
      image: example.test/orders:v4-unpullable
      pods: {ready: 0, wanted: 2}
      status: NotRegistered
    versionConflictToken: AQAAAA7iwE/BFHvnj///
    versionCount: 4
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
- metadata:
    creationTimestamp: '2026-12-25T11:51:48Z'
    labels: {pod-template-hash: 75488687d4, temporal.io/build-id: v4-unpullable-c845, temporal.io/deployment-name: orders}
    name: orders-v4-unpullable-c845-75488687d4-77jsc
  status:
    conditions:
    - {status: 'False', type: Ready}
    containerStatuses:
    - image: example.test/orders:v4-unpullable
      imageID: ''
      lastState: {}
      name: worker
      ready: false
      restartCount: 0
      state:
        waiting: {message: 'Back-off pulling image "example.test/orders:v4-unpullable"', reason: ImagePullBackOff}
    phase: Pending
- metadata:
    creationTimestamp: '2026-12-25T11:51:48Z'
    labels: {pod-template-hash: 75488687d4, temporal.io/build-id: v4-unpullable-c845, temporal.io/deployment-name: orders}
    name: orders-v4-unpullable-c845-75488687d4-7lczk
  status:
    conditions:
    - {status: 'False', type: Ready}
    containerStatuses:
    - image: example.test/orders:v4-unpullable
      imageID: ''
      lastState: {}
      name: worker
      ready: false
      restartCount: 0
      state:
        waiting: {message: 'Back-off pulling image "example.test/orders:v4-unpullable"', reason: ImagePullBackOff}
    phase: Pending
