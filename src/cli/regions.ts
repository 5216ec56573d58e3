import { isAwayFromHome, type OtherRegion, type RegionsStatus } from '../ops/regions.js'
import { duration, number } from './figures.js'
import type { Terminal } from './terminal.js'

export function printRegions(terminal: Terminal, regions: RegionsStatus): void {
  const { here, home, maxLag, others } = regions
  terminal.line(['bold', `Region ${here}`], `: the instances and entries below are its own. Home is ${home}.`)
  terminal.table(
    ['region', 'lag', 'backlog', 'state'],
    others.map((it) => [it.name, lagOf(it), number(it.backlog), stateOf(it)]),
  )
  if (others.some(({ isBehind }) => isBehind))
    terminal.line([
      'yellow',
      `${here} serves no entry older than ${duration(maxLag / 1000)} until it has caught up.`,
    ])
  if (isAwayFromHome(regions)) terminal.line(`For budgets and throttles, give the URL of ${home}.`)
  terminal.line()
}

function lagOf({ lag }: OtherRegion): string {
  if (lag === null) return 'unknown'
  return lag < 1000 ? `${lag} ms` : duration(lag / 1000)
}

function stateOf({ isBehind, isDropping }: OtherRegion): string {
  return [isBehind && 'not heard from', isDropping && 'dropping entries'].filter(Boolean).join(', ') || 'ok'
}
