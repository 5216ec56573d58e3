import type { QueueStatus } from '../write-behind/report.js'
import { duration, relative } from './figures.js'
import { count, type Terminal } from './terminal.js'

/** Instances report at least once a minute. */
const OLD_REPORT_MS = 90_000

export function printQueues(terminal: Terminal, queues: readonly QueueStatus[], now: number): void {
  for (const { contract, at, queued, setAside, oldest, writing } of queues) {
    const waiting =
      oldest === null ? 'nothing waits' : `${byVersion(queued)}, the oldest for ${duration(oldest / 1000)}`
    terminal.line(`Write-behind queue of ${contract}: ${at === 0 ? 'not reported yet' : waiting}.`)
    if (Object.keys(setAside).length > 0)
      terminal.line(['red', `  Set aside: ${byVersion(setAside)}. The cache's \`setAside()\` lists them.`])
    if (at > 0 && now - at > OLD_REPORT_MS)
      terminal.line(['yellow', `  That was ${relative(at, now)}. No instance has looked at the queue since.`])
    if (at > 0 && writing.length > 0) {
      const writers = writing.map((version) => `v${version}`).join(' and ')
      terminal.line(`  Counted ${relative(at, now)}. Writes of ${writers} may have been queued since.`)
    }
  }
  if (queues.length > 0) terminal.line()
}

function byVersion(counts: Readonly<Record<string, number>>): string {
  return Object.entries(counts)
    .map(([version, writes]) => `${count(writes, 'write')} of v${version}`)
    .join(', ')
}
