// A cluster's client corrects its map of hash slots when a node redirects it. A primary that has fallen silent
// redirects nobody, so the map is also fetched every few seconds, but only while entries or tags are used.
// Heartbeats do not count, since an idle instance must send nothing else.
//
// The first call after a rest therefore goes out on an old map, perhaps to a primary that was replaced meanwhile. It is
// not held back, which would slow every waking. The cluster is asked beside it which nodes are left, and the
// connections to the others are ended. That fails the call at once, and `Waking` sends it again.

import type { Cluster, Redis } from 'ioredis'
import { type Cancel, systemClock } from '../../base/clock.js'
import { TALLY } from './control-scripts.js'
import type { Driver } from './driver.js'
import { PROBE } from './failover-watch.js'
import { WRITE } from './write-script.js'

const REFRESH_MS = 5000

/** The driver of a connected cluster, which keeps the client's map up to date while it is in use. */
export function refreshingSlots(driver: Driver, cluster: Cluster): Driver {
  let isUsed = false
  /** `undefined` during a rest. */
  let cancelTimer: Cancel | undefined = systemClock.after(REFRESH_MS, onDue, true)
  cluster.once('end', () => cancelTimer?.())

  function onDue(): void {
    cancelTimer = isUsed ? systemClock.after(REFRESH_MS, onDue, true) : undefined
    if (isUsed) refresh()
    isUsed = false
  }

  function refresh(): void {
    if (cluster.status === 'ready') cluster.refreshSlotsCache()
  }

  function noteUse(): void {
    isUsed = true
    if (cancelTimer) return
    cancelTimer = systemClock.after(REFRESH_MS, onDue, true)
    dropReplaced(cluster).then(refresh, refresh)
  }

  return {
    ...driver,
    read(keys) {
      noteUse()
      return driver.read(keys)
    },
    readAtOwner(slot, keys) {
      noteUse()
      return driver.readAtOwner?.(slot, keys)
    },
    evaluate(command, script, keys, args) {
      if (script === WRITE.sha || script === TALLY.sha || script === PROBE) noteUse()
      return driver.evaluate(command, script, keys, args)
    },
    primaries() {
      noteUse()
      return driver.primaries()
    },
  }
}

/**
 * Ends the connections to primaries that the cluster no longer lists. Two nodes are asked, since one may be the silent
 * one. The client's own refresh asks one at a time, and waits longer for it than a caller does.
 */
async function dropReplaced(cluster: Cluster): Promise<void> {
  const primaries = cluster.nodes('master')
  const asked = [...primaries, ...cluster.nodes('slave')].slice(0, 2)
  const ranges = await Promise.any(asked.map((node) => node.cluster('SLOTS')))
  const listed = new Set(ranges.flatMap(([, , ...nodes]) => nodes.map(([host, port]) => `${host}:${port}`)))
  const isListed = ({ options }: Redis): boolean => listed.has(`${options.host}:${options.port}`)
  for (const node of primaries) if (!isListed(node)) node.stream?.destroy()
}
