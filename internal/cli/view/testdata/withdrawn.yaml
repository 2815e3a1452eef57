now: '2026-12-25T11:52:27Z'
object:
  apiVersion: temporal.io/v1alpha1
  kind: WorkerDeployment
  metadata:
    annotations: {rollcall.dev/pause: 'v2-86b6 at=2026-12-25T11:51:27.970Z', rollcall.dev/promote: 'v2-86b6 at=2026-12-25T11:51:29.077Z'}
    creationTimestamp: '2026-12-25T11:51:02Z'
    generation: 6
    name: orders
    namespace: default
  spec:
    replicas: 2
    rollout:
      analysis: {}
      gate: {workflowType: SmokeTest}
      steps:
      - {pauseDuration: 5m, rampPercentage: 50}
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
    - {lastTransitionTime: '2026-12-25T11:51:04Z', message: Workers of v2-86b6 poll all their task queues., observedGeneration: 6, reason: ActivePollers,
      status: 'True', type: Available}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: Temporal answers through Connection "temporal"., observedGeneration: 6, reason: ConnectionHealthy,
      status: 'True', type: ConnectionHealthy}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: '', observedGeneration: 6, reason: AsExpected, status: 'False', type: Degraded}
    - {lastTransitionTime: '2026-12-25T11:51:02Z', message: '', observedGeneration: 6, reason: DependenciesReady, status: 'True', type: DependenciesReady}
    - {lastTransitionTime: '2026-12-25T11:52:16Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 50%, 14 of its 20 workflows failed,
        timed out or got stuck, against 0 of 10 on v2-86b6. Open "0a3e7ce2-002e-43ed-804d-350424cc2302", "99c1deca-2232-438d-90f5-ac66ee0eaaeb",
        "6c675dbd-47be-4aa5-92bb-85e8e7ff1e82". Release another version, or run: rollcall retry orders -n default. v2-86b6 still serves all traffic.',
      observedGeneration: 6, reason: AnalysisFailed, status: 'False', type: Progressing}
    - {lastTransitionTime: '2026-12-25T11:51:48Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 50%, 14 of its 20 workflows failed,
        timed out or got stuck, against 0 of 10 on v2-86b6. Open "0a3e7ce2-002e-43ed-804d-350424cc2302", "99c1deca-2232-438d-90f5-ac66ee0eaaeb",
        "6c675dbd-47be-4aa5-92bb-85e8e7ff1e82". Release another version, or run: rollcall retry orders -n default. v2-86b6 still serves all traffic.',
      observedGeneration: 6, reason: AnalysisFailed, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-25T11:51:48Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 50%, 14 of its 20 workflows failed,
        timed out or got stuck, against 0 of 10 on v2-86b6. Open "0a3e7ce2-002e-43ed-804d-350424cc2302", "99c1deca-2232-438d-90f5-ac66ee0eaaeb",
        "6c675dbd-47be-4aa5-92bb-85e8e7ff1e82". Release another version, or run: rollcall retry orders -n default. v2-86b6 still serves all traffic.',
      observedGeneration: 6, reason: AnalysisFailed, status: 'False', type: RolloutComplete}
    - {lastTransitionTime: '2026-12-25T11:52:16Z', message: 'Version v5-ordersfail-4b65 was withdrawn. At 50%, 14 of its 20 workflows failed,
        timed out or got stuck, against 0 of 10 on v2-86b6. Open "0a3e7ce2-002e-43ed-804d-350424cc2302", "99c1deca-2232-438d-90f5-ac66ee0eaaeb",
        "6c675dbd-47be-4aa5-92bb-85e8e7ff1e82". Release another version, or run: rollcall retry orders -n default. v2-86b6 still serves all traffic.',
      observedGeneration: 6, reason: AnalysisFailed, status: 'True', type: Stalled}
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
    history:
    - {buildID: v5-ordersfail-4b65, endedAt: '2026-12-25T11:52:16Z', image: 'example.test/orders:v5-ordersfail', outcome: Withdrawn, reason: AnalysisFailed,
      startedAt: '2026-12-25T11:51:56Z'}
    - {buildID: v4-unpullable-c845, endedAt: '2026-12-25T11:51:56Z', image: 'example.test/orders:v4-unpullable', outcome: Superseded, startedAt: '2026-12-25T11:51:48Z'}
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
    observedGeneration: 6
    targetVersion:
      analysis:
        badWorkflows: [0a3e7ce2-002e-43ed-804d-350424cc2302, 99c1deca-2232-438d-90f5-ac66ee0eaaeb, 6c675dbd-47be-4aa5-92bb-85e8e7ff1e82]
        current: {bad: 0, started: 10}
        target: {bad: 14, started: 20}
      buildID: v5-ordersfail-4b65
      deployment: {apiVersion: apps/v1, kind: Deployment, name: orders-v5-ordersfail-4b65, namespace: default, uid: 3a301094-f01d-4335-a2f8-98cd3e9aaeb8}
      healthySince: '2026-12-25T11:51:57Z'
      image: example.test/orders:v5-ordersfail
      pinnedWorkflows: 6
      pods: {ready: 2, wanted: 2}
      status: Draining
      taskQueues:
      - {activity: Polling, name: orders, workflow: Polling}
      testWorkflows:
      - {runID: 01a2ad0b-2366-7a4d-9c85-41791abdb46f, status: Completed, taskQueue: orders, workflowID: 'test-default/orders:v5-ordersfail-4b65-orders'}
    versionConflictToken: AQAAAA7iwE/wARFVnP//
    versionCount: 3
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
    creationTimestamp: '2026-12-25T11:51:57Z'
    labels: {pod-template-hash: 55fb6c5fdc, temporal.io/build-id: v5-ordersfail-4b65, temporal.io/deployment-name: orders}
    name: orders-v5-ordersfail-4b65-55fb6c5fdc-gdj7d
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
- metadata:
    creationTimestamp: '2026-12-25T11:51:56Z'
    labels: {pod-template-hash: 55fb6c5fdc, temporal.io/build-id: v5-ordersfail-4b65, temporal.io/deployment-name: orders}
    name: orders-v5-ordersfail-4b65-55fb6c5fdc-gmsn2
  status:
    conditions:
    - {status: 'True', type: Ready}
    phase: Running
