import {
  ApplicationFailure,
  condition,
  defineSignal,
  proxyActivities,
  setHandler,
  setWorkflowOptions,
  sleep,
} from '@temporalio/workflow';

import type * as activities from './activities';
import type { Fault } from './testing';

const FAULT = 'FAULT_PLACEHOLDER' as Fault; // testing.ts replaces this text.

interface OrderRequest extends activities.Parcel {
  /** Keeps the order open until it gets the signal "approve". */
  awaitApproval?: boolean;
  /** Where the activity runs, if not on the workflow's own queue. */
  packingQueue?: string;
}

function pack(request: OrderRequest): Promise<string | undefined> {
  const { Pack } = proxyActivities<typeof activities>({ taskQueue: request.packingQueue, startToCloseTimeout: '10m' });
  return Pack({ packingSeconds: request.packingSeconds });
}

/** The histories of open workflows do not have this timer, and no patch guards it. So their replay breaks. */
async function addUnguardedTimer(): Promise<void> {
  if (FAULT === 'replaybreaks') {
    await sleep('1s');
  }
}

/** Stays on the version on which it starts. It returns the build ID that packed it. */
export async function Order(request: OrderRequest): Promise<string | undefined> {
  if (FAULT === 'orderspanic') {
    throw new TypeError('the tax table is undefined'); // This fails the workflow task, which is then retried for ever.
  }
  if (FAULT === 'ordersfail' && !request.awaitApproval) {
    throw ApplicationFailure.nonRetryable('the tax table has no such country', 'OrderFailed');
  }
  await addUnguardedTimer();
  let approved = !request.awaitApproval;
  setHandler(defineSignal('approve'), () => {
    approved = true;
  });
  await condition(() => approved);
  return pack(request);
}

/** Packs a welcome parcel, and then renews for ever. Each task goes to the version that the routing selects. */
export async function Subscription(): Promise<void> {
  await addUnguardedTimer();
  await pack({});
  for (;;) {
    await sleep('5s');
  }
}
setWorkflowOptions({ versioningBehavior: 'AUTO_UPGRADE' }, Subscription);

/** The gate. It packs one parcel on the new version. */
export async function SmokeTest(): Promise<void> {
  if (FAULT === 'gatefails') {
    throw ApplicationFailure.nonRetryable('the test order came to the wrong total', 'SmokeTestFailed');
  }
  await pack({});
}
