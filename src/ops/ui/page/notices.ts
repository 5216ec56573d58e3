import type { Snapshot } from '../snapshot.js'
import { type Child, h } from './dom.js'
import { count, duration, timeOfDay } from './format.js'
import { chip, code, muted, type Tone } from './widgets.js'

/** Figures older than this are not called live, even if nothing has failed yet. */
const LATE_MS = 8000

function notice(tone: Tone, title: string, ...words: Child[]): HTMLElement {
  return h('p', { class: `notice ${tone}` }, h('strong', {}, title), ' ', ...words)
}

/** All that stands between the figures and the truth. Nothing here ticks, since screen readers speak each change. */
export function notices(snapshot: Snapshot | undefined, isCutOff: boolean): Child[] {
  const { board, problem, countProblem, readOnly } = snapshot ?? {}
  const asOf = board && ` The figures below are from ${timeOfDay(board.at)}.`
  if (isCutOff) {
    const advice = ' has stopped, or cannot be reached. Throttles stay as they were.'
    return [notice('bad', 'No connection.', code('stillwarm ui'), advice, asOf)]
  }
  return [
    problem && notice('bad', 'The store cannot be read.', problem.replace(/\.?$/, '.'), asOf, ' Retrying.'),
    !problem && countProblem && notice('warn', 'Entries cannot be counted.', countProblem),
    readOnly && notice('plain', 'Read-only.', 'Started with ', code('--read-only'), '.'),
    !!board?.strangers &&
      notice(
        'warn',
        `${count(board.strangers, 'instance')} unaccounted for.`,
        'Their versions cannot be read.',
      ),
  ]
}

export function tokenNotice(): HTMLElement {
  return notice(
    'warn',
    'This tab needs the token.',
    'Open the whole link that ',
    code('stillwarm ui'),
    ' printed, which ends in ',
    code('#token=…'),
    '. Each start prints a new one, so if the link is lost, start the command again.',
  )
}

export function pulse(snapshot: Snapshot | undefined, isCutOff: boolean): Child[] {
  if (isCutOff || !snapshot) return [chip('bad', 'No connection')]
  const { board, problem, now } = snapshot
  if (problem) return [chip('bad', 'Store unavailable')]
  if (!board) return [chip('plain', 'Waiting for the store')]
  const age = now - board.at
  const state = age > LATE_MS ? chip('warn', `${duration(age)} old`) : chip('good', 'Live')
  return [muted(`as of ${timeOfDay(board.at)}`), state]
}
