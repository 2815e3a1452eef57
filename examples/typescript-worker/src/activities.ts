import { sleep } from '@temporalio/activity';

import { fault } from './testing';

export interface Parcel {
  /** How long the activity runs. */
  packingSeconds?: number;
}

/** Returns the build ID of its worker. */
export async function Pack(parcel: Parcel): Promise<string | undefined> {
  if (process.env.PACKING_ERROR || fault === 'activitiesfail') {
    throw new Error(process.env.PACKING_ERROR || 'the warehouse does not answer');
  }
  await sleep((parcel.packingSeconds ?? 0) * (fault === 'slow' ? 8000 : 1000));
  return process.env.TEMPORAL_WORKER_BUILD_ID;
}
