import type { RegionsView } from '../snapshot.js'
import type { Child } from './dom.js'
import { duration, number } from './format.js'
import { chip, table } from './widgets.js'

/** Lag is how long ago this region last had all of another's invalidations. Backlog is what it still owes that one. */
export function regionsTable({ home, maxLag, others }: RegionsView): Child {
  const rows = others.map(({ name, lag, backlog, isBehind, isDropping }) => [
    name === home ? `${name} (home)` : name,
    lag === null ? 'unknown' : lag < 1000 ? `${lag} ms` : duration(lag),
    number(backlog),
    isBehind
      ? chip('bad', `Not heard from: serving nothing older than ${duration(maxLag)}`)
      : chip(isDropping ? 'warn' : 'good', isDropping ? 'Dropping entries' : 'Heard from'),
  ])
  return table('regions', 'Regions', ['Region', 'Lag', 'Backlog', 'State'], rows)
}
