import { expect, test } from 'vitest'
import { BulkReplies } from './bulk-replies.js'

test('an answer that comes after its command was given up on stands in for no other', async () => {
  const replies = new BulkReplies(2)
  replies.resolve(1, undefined)
  replies.resolve(1, 'late')
  await Promise.resolve()
  replies.resolve(0, 'first')
  expect(await replies.promise).toEqual(['first', undefined])
})

test('a bulk job of no commands is complete', async () => {
  expect(await new BulkReplies(0).promise).toEqual([])
})
