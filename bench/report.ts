import type { Case, Metric, Race, Ratio } from './cases.js'
import { median, type Results, type Round } from './race.js'
import { compare } from './ratios.js'
import { ROUND_TRIP_MS, type RoundTrips } from './round-trips.js'
import type { StoredSize } from './sizes.js'

type Column = readonly [head: string, cell: (rounds: readonly Round[]) => string]

export const LEGEND = `Figures are medians, with their range by round. CPU times and counts are for each operation. Commands include
those that scripts run, and commands that are sent together share one of Redis's socket reads. A ratio of CPU is the
other's over ours, so more is better; all CPU is Node's and Redis's together. Among peers, each ratio is against the
best by that measure.`

/** In Markdown, and lined up for a terminal. The first `textColumns` are aligned to the left. */
export function table(head: string[], rows: string[][], textColumns = 1): string {
  const widths = head.map((_, at) => Math.max(3, ...[head, ...rows].map((row) => row[at]?.length ?? 0)))
  const line = (cells: string[]): string => {
    const padded = widths.map((width, at) => cells[at]?.[at < textColumns ? 'padEnd' : 'padStart'](width))
    return `| ${padded.join(' | ')} |\n`
  }
  const rule = widths.map((width, at) => (at < textColumns ? '-' : ':').padStart(width, '-'))
  return [head, rule, ...rows].map(line).join('')
}

export function verdict(value: number, bound: '≤' | '≥', target: number | undefined, unit = '×'): string {
  if (target === undefined) return ''
  const isMet = bound === '≤' ? value <= target : value >= target
  return `${bound} ${target}${unit}: ${isMet ? 'met' : 'MISSED'}`
}

function withRange(value: number, low: number, high: number, digits: number): string {
  return `${value.toFixed(digits)} (${low.toFixed(digits)}–${high.toFixed(digits)})`
}

function middle(head: string, digits: number, figure: (round: Round, at: number) => number): Column {
  return [head, (rounds) => median(rounds.map(figure)).toFixed(digits)]
}

function spread(head: string, figure: (round: Round) => number): Column {
  const cell = (all: number[]): string => withRange(median(all), Math.min(...all), Math.max(...all), 1)
  return [head, (rounds) => cell(rounds.map(figure))]
}

function columnsFor({ mix, redis }: Case, { load, ratios }: Race, results: Results): Column[] {
  const floor = results.get(ratios[0]?.over ?? '')
  const columns: (Column | false | undefined)[] = [
    'inFlight' in load && spread('Thousands a second', ({ rate }) => rate / 1000),
    'perSecond' in load && middle('p50, ms', 2, ({ p50 }) => p50),
    'perSecond' in load ? spread('p99, ms', ({ p99 }) => p99) : middle('p99, ms', 2, ({ p99 }) => p99),
    middle('Node CPU, µs', 2, ({ nodeCpu }) => nodeCpu),
    floor && middle('Added, µs', 2, ({ nodeCpu }, at) => nodeCpu - (floor[at] as Round).nodeCpu),
    middle('Redis CPU, µs', 2, ({ redisCpu }) => redisCpu),
    middle('Commands', 2, ({ commands }) => commands),
    middle('Socket reads', 2, ({ socketReads }) => socketReads),
    mix && middle('Loads', 3, ({ loads }) => loads),
    redis === '1 ms away' && middle('Round trip, ms', 2, ({ roundTrip }) => roundTrip ?? Number.NaN),
  ]
  return columns.filter((column) => !!column)
}

/** A row for the metric that is judged, and for each kind of CPU. */
function ratioRows(ratio: Ratio, results: Results): string[][] {
  const judged = ratio.metric ?? 'rate'
  return [
    ...new Set<Metric>([judged, 'Node CPU', 'all CPU', ...(ratio.over ? ['rate' as const] : [])]),
  ].flatMap((metric) => {
    const comparison = compare(ratio, metric, results)
    if (!comparison) return []
    const { rival, value, low, high } = comparison
    const by = ratio.over && metric.endsWith('CPU') ? `${metric} added` : metric
    const target = metric === judged ? verdict(value, metric === 'p99' ? '≤' : '≥', ratio.target) : ''
    const against = ratio.to.every((name) => results.has(name)) ? rival : `${rival} (not every peer ran)`
    return [[ratio.of, against, by, withRange(value, low, high, 2), target]]
  })
}

export function reportRace(one: Case, race: Race, results: Results): string {
  const columns = columnsFor(one, race, results)
  const entrants = [...results].map(([name, rounds]) => [name, ...columns.map(([, cell]) => cell(rounds))])
  const ratios = race.ratios.flatMap((ratio) => ratioRows(ratio, results))
  return [
    `### ${race.name}\n`,
    one.note && `${one.note}\n`,
    table(['Entrant', ...columns.map(([head]) => head)], entrants),
    ratios.length > 0 && table(['Entrant', 'Against', 'By', 'Ratio', 'Target'], ratios, 3),
  ]
    .filter(Boolean)
    .join('\n')
}

export function reportRoundTrips({ roundTripMs, waits }: RoundTrips): string {
  const rows = waits.map(({ name, trips, target }) => {
    // Work and a busy machine can only add to the time, so it is rounded down unless nearly whole.
    const whole = Math.floor(median(trips) + 0.2)
    const measured = withRange(median(trips), Math.min(...trips), Math.max(...trips), 2)
    return [name, `${whole}`, measured, verdict(whole, '≤', target, '')]
  })
  return [
    '### Round trips that a caller waits\n',
    `One read at a time, ${roundTripMs.toFixed(1)} ms from Redis, with a loader that answers at once.\n`,
    table(['Read', 'Round trips', `Time over ${ROUND_TRIP_MS} ms`, 'Target'], rows),
  ].join('\n')
}

export function reportSizes(sizes: readonly StoredSize[]): string {
  const rows = sizes.map(({ name, bytes, ratio, target }) => [
    name,
    bytes.toFixed(0),
    `${ratio.toFixed(2)}×`,
    verdict(ratio, '≤', target),
  ])
  return `### Stored entries\n\n${table(['Entry', 'Bytes', 'Of plain JSON', 'Target'], rows)}`
}
