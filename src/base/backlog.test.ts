import { expect, test } from 'vitest'
import { Backlog } from './backlog.js'

test('it admits calls up to its limit, and again once some have ended', () => {
  const backlog = new Backlog()
  expect([backlog.add(backlog.limit), backlog.add(1)]).toEqual([true, false])
  backlog.remove(2)
  expect([backlog.add(3), backlog.add(2)]).toEqual([false, true])
})
