import assert from 'node:assert/strict'
import { type Condition, TOKEN_BYTES, type Write, type WriteResult } from '../store/store.js'
import { APPLIED, type Cases, LONG, put, refused, remove, SHORT } from './conformance-kit.js'

const starting = (text: string, length?: number): Condition => ({ startsWith: Buffer.from(text), length })

const token = (action: 'mint' | 'pin', key: string, when: Condition = 'always', ttl = LONG): Write => ({
  key,
  when,
  action,
  bytes: Buffer.from('lease'),
  ttl,
})

export const dataCases: Cases = {
  async 'read gives each key its bytes, in order'({ store, key }) {
    await store.write([put(key('a'), 'A'), put(key('b'), 'B')])
    const read = await store.read([key('b'), key('missing'), key('a'), key('b')])
    assert.deepEqual(read, [Buffer.from('B'), null, Buffer.from('A'), Buffer.from('B')])
  },

  async 'an empty batch gives an empty result'({ store }) {
    assert.deepEqual([await store.read([]), await store.write([])], [[], []])
  },

  async 'any bytes come back as they went in'({ store, key, write }) {
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))
    for (const bytes of [Buffer.alloc(0), everyByte, Buffer.alloc(300_000, everyByte)]) {
      await write({ key: key('a'), when: 'always', action: 'put', bytes, ttl: LONG })
      assert.deepEqual(await store.read([key('a')]), [bytes])
      assert.deepEqual(await write(remove(key('a'), 'absent')), { applied: false, current: bytes })
      assert.deepEqual(await write(remove(key('a'), { startsWith: bytes })), APPLIED)
    }
  },

  async 'inspect reports how long a key has left, and changes nothing'({ store, key, write, text }) {
    await store.write([put(key('a'), 'A'), put(key('b'), 'B', 'always', 'forever')])
    const inspect = (name: string): Promise<WriteResult> =>
      write({ key: key(name), when: 'always', action: 'inspect' })
    const { life = 0, ...result } = await inspect('a')
    assert.deepEqual(result, APPLIED)
    assert.ok(life > LONG / 2 && life < LONG + 1000)
    assert.ok(((await inspect('b')).life ?? 0) > 100 * LONG)
    assert.deepEqual([await text(key('a')), await text(key('b'))], ['A', 'B'])
  },

  async 'inspect applies only to a key that exists and meets its condition'({ key, write }) {
    const inspect = (when: Condition): Promise<WriteResult> =>
      write({ key: key('a'), when, action: 'inspect' })
    assert.deepEqual([await inspect('always'), await inspect('absent')], [refused(null), refused(null)])
    await write(put(key('a'), 'A'))
    assert.deepEqual(await inspect(starting('B')), refused('A'))
    assert.equal((await inspect(starting('A', 1))).applied, true)
  },

  async 'any text is a key'({ prefix, write, text, scanAll }) {
    const names = [
      '',
      ' ',
      '\r\n',
      '\0',
      'é😀',
      '{',
      '}',
      '{}',
      '{a}',
      '{}{a}',
      '[{},{"a":1}]',
      'x'.repeat(9000),
    ]
    const keys = names.map((name) => prefix + name)
    for (const key of keys) await write(put(key, key))
    for (const key of keys) assert.equal(await text(key), key)
    assert.deepEqual(await scanAll(prefix), keys.sort())
  },

  async 'keys of one partition can share a batch'({ store, prefix }) {
    const batches = new Map<number | undefined, string[]>()
    for (let index = 0; index < 60; index++) {
      const key = `${prefix}${index % 2 ? `{${index % 7}}` : ''}${index}`
      batches.set(store.partition?.(key), [...(batches.get(store.partition?.(key)) ?? []), key])
    }
    for (const keys of batches.values()) {
      await store.write(keys.map((key) => put(key, key)))
      assert.deepEqual((await store.read(keys)).map(String), keys)
    }
  },

  async 'a batch of writes applies in order'({ store, key }) {
    const a = key('a')
    const results = await store.write([
      put(a, '1', 'absent'),
      put(a, '2', 'absent'),
      remove(a),
      put(a, '3', 'absent'),
    ])
    assert.deepEqual(results, [APPLIED, refused('1'), APPLIED, APPLIED])
    const over = { startsWith: Buffer.from('3') }
    const swaps = await store.write([put(a, '4', over), put(a, '5', over)])
    assert.deepEqual(swaps, [APPLIED, refused('4')])
  },

  async 'of writes that race for an absent key, one applies'({ key, write }) {
    const results = await Promise.all(
      Array.from({ length: 20 }, () => write(token('mint', key('a'), 'absent'))),
    )
    assert.equal(results.filter(({ applied }) => applied).length, 1)
    for (const { current } of results) assert.deepEqual(current, results[0]?.current)
  },

  async 'startsWith compares the start, and the length if given'({ key, write, text }) {
    assert.deepEqual(await write(put(key('a'), 'new', starting(''))), refused(null))
    await write(put(key('a'), 'abc'))
    for (const when of [
      starting('b'),
      starting('abcd'),
      starting('ab', 2),
      starting('', 0),
      starting('x', 3),
    ]) {
      assert.deepEqual(await write(put(key('a'), 'new', when)), refused('abc'))
      assert.deepEqual(await write(remove(key('a'), when)), refused('abc'))
    }
    for (const when of [starting(''), starting('abc'), starting('a', 3)]) {
      assert.deepEqual(await write(put(key('a'), 'abc', when)), APPLIED)
    }
    assert.deepEqual(await write(remove(key('a'), starting('a'))), APPLIED)
    assert.equal(await text(key('a')), null)
  },

  async 'removing a missing key applies'({ key, write }) {
    assert.deepEqual(await write(remove(key('a'))), APPLIED)
  },

  async 'a put replaces the expiry, and an expired key is absent'({ store, key, write, text, until }) {
    await store.write([
      put(key('kept'), 'old', 'always', SHORT),
      put(key('kept'), 'new', 'always', 'forever'),
      put(key('gone'), 'old'),
      put(key('gone'), 'new', 'always', SHORT),
    ])
    await until('the key expires', async () => (await text(key('gone'))) === null)
    assert.equal(await text(key('kept')), 'new')
    assert.deepEqual(await write(put(key('gone'), 'again', 'absent')), APPLIED)
    await write(remove(key('kept')))
  },

  async "'keep' leaves the expiry, and never creates a key"({ store, key, write, text, until }) {
    await store.write([put(key('long'), 'old'), put(key('short'), 'old', 'always', SHORT)])
    assert.deepEqual(await write(put(key('long'), 'new', 'always', 'keep')), APPLIED)
    await until('a key that is rewritten all the time expires', async () => {
      return !(await write(put(key('short'), 'new', 'always', 'keep'))).applied
    })
    assert.deepEqual(await write(put(key('short'), 'new', 'absent', 'keep')), refused(null))
    assert.deepEqual([await text(key('short')), await text(key('long'))], [null, 'new'])
  },

  async 'mint adds a token that is new every time'({ store, key, write, text, until }) {
    const batch = Array.from({ length: 50 }, () => token('mint', key('a')))
    const results = [...(await store.write(batch)), ...(await store.write(batch))]
    for (const { applied, current } of results) {
      assert.deepEqual([applied, current?.subarray(0, -TOKEN_BYTES).toString()], [true, 'lease'])
    }
    assert.equal(new Set(results.map(({ current }) => current?.toString('hex'))).size, 100)
    assert.deepEqual(await store.read([key('a')]), [results[99]?.current])
    await write(token('mint', key('a'), 'always', SHORT))
    await until('the minted key expires', async () => (await text(key('a'))) === null)
  },

  async 'pin mints once, and only ever lengthens the expiry'({ store, key, write, text, until }) {
    const first = await write(token('pin', key('a')))
    assert.deepEqual([first.applied, first.current?.length], [true, 'lease'.length + TOKEN_BYTES])
    assert.deepEqual(await write(token('pin', key('a'), 'always', SHORT)), first)
    const [, pinned] = await store.write([
      put(key('b'), 'B', 'always', SHORT),
      token('pin', key('b')),
      token('pin', key('c'), 'always', SHORT),
    ])
    await until('the short pin expires', async () => (await text(key('c'))) === null)
    assert.deepEqual(await store.read([key('a'), key('b')]), [first.current, pinned?.current])
  },

  async 'scan takes its prefix literally'({ prefix, write, scanAll }) {
    const starts = ['a*', 'a?', 'a[b]', 'a\\', 'ab']
    for (const start of starts) await write(put(`${prefix}${start}.`, ''))
    for (const start of starts) assert.deepEqual(await scanAll(prefix + start), [`${prefix}${start}.`])
  },

  async 'scan finds every lasting key while others come and go'({ prefix, write, text, scanAll }) {
    const lasting = Array.from({ length: 150 }, (_, index) => `${prefix}lasting${index}`)
    const passing = lasting.map((_, index) => `${prefix}passing${index}`)
    await Promise.all(
      lasting.flatMap((key, index) => [write(put(key, '')), write(put(`${passing[index]}`, ''))]),
    )
    let page = 0
    const found = await scanAll(prefix, async () => {
      await Promise.all(passing.splice(0, 40).map((key) => write(remove(key))))
      await write(put(`${prefix}new${page++}`, ''))
      await write(put(`${lasting.at(-(page % 150))}`, 'rewritten'))
      await text(`${lasting[(page * 37) % 150]}`)
    })
    assert.deepEqual(
      found.filter((key) => key.includes('lasting')),
      lasting.sort(),
    )
  },

  async 'a subscriber hears the keys of applied writes on its channel'({ store, key, write, until }) {
    let isRefused = false
    const listen = (): { heard: string[]; up: boolean; stop(): void } => {
      const listener = {
        heard: [] as string[],
        up: false,
        stop: store.subscribe(key('channel'), {
          message: (changed) => listener.heard.push(changed),
          up: () => Object.assign(listener, { up: true }),
          down: () => Object.assign(listener, { up: false }),
          refused() {
            isRefused = true
          },
        }),
      }
      return listener
    }
    const [first, second] = [listen(), listen()]
    await until('both are subscribed', () => isRefused || (first.up && second.up))
    if (isRefused) {
      // A store may do without notifications, so long as no local tier is led to count on them.
      first.stop()
      second.stop()
      assert.deepEqual([first.up, second.up], [false, false])
      return
    }
    const notify = key('channel')
    await store.write([
      { ...put(key('é'), ''), notify },
      { ...put(key('refused'), '', starting('x')), notify },
      { ...put(key('elsewhere'), ''), notify: key('other') },
      put(key('silent'), ''),
      { ...remove(key('missing')), notify },
    ])
    await until('both have heard', () => first.heard.length > 1 && second.heard.length > 1)
    first.stop()
    await write({ ...remove(key('last')), notify })
    await until('the second hears more', () => second.heard.length > 2)
    second.stop()
    assert.deepEqual(first.heard, [key('é'), key('missing')])
    assert.deepEqual(second.heard, [key('é'), key('missing'), key('last')])
  },
}
