import type { Metric, Ratio } from './cases.js'
import { median, type Results, type Round } from './race.js'

export interface Comparison {
  /** The best of the entrants compared with, by this metric. */
  readonly rival: string
  /** The ratio of the medians. */
  readonly value: number
  /** Its range when taken round by round. */
  readonly low: number
  readonly high: number
}

const FIGURES: Record<Metric, (round: Round) => number> = {
  rate: ({ rate }) => rate,
  p99: ({ p99 }) => p99,
  'Node CPU': ({ nodeCpu }) => nodeCpu,
  'all CPU': ({ nodeCpu, redisCpu }) => nodeCpu + redisCpu,
}

/**
 * Gives nothing if the entrants did not run. A ratio of CPU is the rival's over ours, so that more is better, as
 * it is for a rate. A ratio of p99 is ours over the rival's.
 */
export function compare({ of, to, over }: Ratio, metric: Metric, results: Results): Comparison | undefined {
  const figures = (name: string): number[] => (results.get(name) ?? []).map(FIGURES[metric])
  const isCpu = metric.endsWith('CPU')
  const floor = isCpu && over ? figures(over) : undefined
  const series = (name: string): number[] => figures(name).map((figure, at) => figure - (floor?.[at] ?? 0))

  const ranked = to.filter((name) => results.has(name)).sort((a, b) => median(series(a)) - median(series(b)))
  const rival = ranked.at(metric === 'rate' ? -1 : 0)
  if (!rival || !results.has(of) || floor?.length === 0) return undefined

  const [above, below] = isCpu ? [series(rival), series(of)] : [series(of), series(rival)]
  const paired = above.map((figure, at) => figure / (below[at] as number))
  return { rival, value: median(above) / median(below), low: Math.min(...paired), high: Math.max(...paired) }
}
