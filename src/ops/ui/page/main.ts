import type { Change, Snapshot } from '../snapshot.js'
import { adoptToken, fetchSnapshot, sendChange, TokenRefused } from './api.js'
import { contractCard, isSettled } from './contract-card.js'
import { byId, show } from './dom.js'
import { count } from './format.js'
import { longList } from './long-list.js'
import { notices, pulse, tokenNotice } from './notices.js'
import { isIdle, originCard } from './origin-card.js'
import { regionsTable } from './regions.js'
import { chip, code } from './widgets.js'

const POLL_MS = 1000

const showContracts = longList(byId('contracts'), {
  noun: 'a contract',
  create: contractCard,
  isQuiet: isSettled,
})
const showOrigins = longList(byId('origins'), {
  noun: 'an origin',
  create: (name) => originCard(name, change),
  isQuiet: isIdle,
})

let snapshot: Snapshot | undefined
let isCutOff = false
let changes = 0

function render(): void {
  const isStale = isCutOff || snapshot?.problem !== undefined
  document.title = isStale ? 'Unavailable · stillwarm' : 'stillwarm'
  show(byId('notices'), ...notices(snapshot, isCutOff))
  show(byId('pulse'), ...pulse(snapshot, isCutOff))
  if (!snapshot) return

  const { address, prefix, branch, readOnly, board } = snapshot
  show(
    byId('store'),
    code(address),
    ' · prefix ',
    code(prefix),
    branch && ' · branch ',
    branch && code(branch),
  )
  byId('board').hidden = !board
  if (!board) return

  byId('board').classList.toggle('stale', isStale)
  const { instances, isGathering, contracts, origins, regions } = board
  const isAway = regions !== null && regions.here !== regions.home
  byId('regions').hidden = !regions
  byId('origins-away').hidden = !isAway
  if (regions) {
    show(byId('region'), `Seen from the region ${regions.here}, whose instances and entries are below`)
    show(byId('regions-table'), regionsTable(regions))
    show(byId('home'), regions.home)
  }
  show(
    byId('fleet'),
    isGathering ? `${count(instances, 'instance')} heard from so far` : count(instances, 'live instance'),
  )
  byId('no-contracts').hidden = contracts.length > 0 || isGathering
  byId('no-origins').hidden = origins.length > 0 || isGathering || isAway
  showContracts(contracts, { now: snapshot.now, isGathering })
  // A store that cannot be read whole, such as a cluster with a shard down, may still take a pause.
  showOrigins(origins, !readOnly && !isCutOff)
}

/** Hides the last figures too, since a command that was started again may be showing another store. */
function askForToken(): void {
  snapshot = undefined
  document.title = 'Token needed · stillwarm'
  show(byId('notices'), tokenNotice())
  show(byId('pulse'), chip('warn', 'Token needed'))
  show(byId('store'))
  byId('board').hidden = true
}

async function change(wanted: Change): Promise<void> {
  snapshot = await sendChange(wanted)
  changes++
  render()
}

async function refresh(): Promise<void> {
  const changesBefore = changes
  const fetched = await fetchSnapshot().catch((error: Error) => error)
  // An answer that a change overtook would flip its button back for a moment.
  if (changes !== changesBefore) return
  if (fetched instanceof TokenRefused) return askForToken()
  isCutOff = fetched instanceof Error
  if (!(fetched instanceof Error)) snapshot = fetched
  render()
}

async function poll(): Promise<void> {
  try {
    if (!document.hidden) await refresh()
  } finally {
    setTimeout(poll, POLL_MS)
  }
}

// Pasting the printed link into an open tab changes only the fragment.
addEventListener('hashchange', adoptToken)
adoptToken()
poll()
