import Table from 'cli-table3'
import type { Check } from './checks.js'
import { type Result, STAGES } from './run.js'
import { CALL_MS, type Meter, SERVICES } from './services.js'
import { INSTANCES, type Request, type Scale } from './traffic.js'

const number = (count: number): string => count.toLocaleString('en-US')
const percent = (share: number): string => `${Math.round(share * 100)}%`

export function introduction(scale: Scale, traffic: readonly Request[], store: string): string {
  const count = (kind: Request['kind']): string => number(traffic.filter((it) => it.kind === kind).length)
  return `${number(scale.users)} warm user profiles in ${store}, each built from three services (${CALL_MS} ms a call).
${INSTANCES} instances move one at a time from v1 to v3, which adds paymentTier. Then one rolls back.
Once v3 runs, a user who is written to gets a second role, which v1 cannot express.
Every strategy gets the same ${count('read')} reads, ${count('set')} sets and ${count('delete')} deletes, ${number(scale.rate)} a second.
`
}

/** A terminal gets one line for each strategy, redrawn. A pipe gets one for each stage. */
export function progress(stage: number, { name, score, meters }: Result, isTerminal: boolean): string {
  const moved = STAGES[stage] as number
  const fleet = Array.from({ length: INSTANCES }, (_, slot) => (slot < moved ? 'v3' : 'v1')).join(' ')
  const counts = Object.entries({
    calls: meters.all.calls,
    wrong: score.count({ verdict: 'wrong' }),
    pending: score.count({ verdict: 'pending' }),
  }).map(([what, count]) => `${number(count).padStart(7)} ${what}`)
  const line = `${name.padEnd(23)}${fleet} ${counts.join('')}`
  if (!isTerminal) return `${line}\n`
  return `\r${line}${stage === STAGES.length - 1 ? '\n' : ''}`
}

export function causesTable(results: readonly Result[]): string {
  const byService = ({ byService }: Meter): string => SERVICES.map((it) => number(byService[it])).join(' / ')
  const rows = results.map(({ name, meters: { writes, shapeChange } }) => [
    name,
    byService(writes),
    byService(shapeChange),
    number(shapeChange.peak),
  ])
  return `Origin calls by cause (${SERVICES.join(' / ')})
${table(['', 'misses after\nwrites', 'the shape change', 'its peak\nin flight'], rows)}`
}

export function checkList({ name }: Result, checks: readonly Check[]): string {
  return checks.map(({ claim, holds }) => `${holds ? 'ok    ' : 'FAILED'} ${name}: ${claim}`).join('\n')
}

export function resultsTable(results: readonly Result[]): string {
  const head = [
    '',
    'origin\ncalls',
    'peak in\nflight',
    'p99\nread',
    'wrong\nanswers',
    'reads with a\nfield pending',
  ]
  const rows = results.map(({ name, score, meters }) => [
    name,
    number(meters.all.calls),
    number(meters.all.peak),
    `${score.p99.toFixed(1)} ms`,
    number(score.count({ verdict: 'wrong' })),
    number(score.count({ verdict: 'pending' })),
  ])
  return table(head, rows)
}

export function cost({ score }: Result): string {
  const [overall, last] = [score.pendingShare(), score.pendingShare(STAGES.length - 1)].map(percent)
  return `The cost: ${overall} of stillwarm's v3 reads came with paymentTier pending (${last} in the last stage).`
}

function table(head: string[], rows: string[][]): string {
  const drawn = new Table({
    head,
    colAligns: head.map((_, column) => (column === 0 ? 'left' : 'right')),
    style: { head: [], border: [], compact: true },
  })
  drawn.push(...rows)
  return drawn.toString()
}
