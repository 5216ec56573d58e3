import { context, SpanStatusCode } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus'
import { MeterProvider } from '@opentelemetry/sdk-metrics'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { afterEach, expect, test, vi } from 'vitest'
import {
  fleet,
  metered,
  never,
  range,
  user1,
  user2,
  user3,
  v1,
  v2,
  v3,
  words,
} from '../../test/support/fleet.js'
import { instrument } from './index.js'

const ttl = '1h'
const keys = range(3).map((id) => `secret${id}`)

async function warm() {
  const world = fleet()
  await world
    .client()
    .cache(v1, { ttl })
    .setMany(keys.map((id) => [id, user1(id)]))
  return world
}

function prometheus() {
  const exporter = new PrometheusExporter({ preventServerStart: true })
  const collect = async () => (await exporter.collect()).resourceMetrics
  const scrape = async () =>
    new PrometheusSerializer().serialize(await collect()).replace(/,?otel_scope_name="stillwarm"/g, '')
  const metrics = async () => (await collect()).scopeMetrics.flatMap((scope) => scope.metrics)
  const points = async (name: string) =>
    (await metrics()).find(({ descriptor }) => descriptor.name === `stillwarm.${name}`)?.dataPoints ?? []
  const values = async (name: string) => (await points(name)).map(({ value }) => value)
  return { meterProvider: new MeterProvider({ readers: [exporter] }), scrape, metrics, points, values }
}

afterEach(() => vi.restoreAllMocks())

test('Prometheus is given every metric, and no key or value', async () => {
  const world = await warm()
  const { meterProvider, scrape, metrics } = prometheus()
  vi.spyOn(performance, 'now').mockImplementation(() => world.clock.now())
  const line = world.line()
  const client = world.client({ store: line.store, origins: { payments: { concurrency: 1 } } })
  const stop = instrument(client, { meterProvider })
  const hydrate = { paymentTier: { origin: 'payments', fetch: metered(world, 20, () => 'pro') } }
  const cache = client.cache(v3, { ttl, load: (id) => user3(id), hydrate })

  await cache.getMany([...keys, 'secret-miss'])
  await world.turn()
  expect(await scrape()).toContain('stillwarm_queue_depth{stillwarm_origin="payments"} 2')
  await world.clock.run(cache.get(keys[1], { need: ['paymentTier'] }))
  line.state = 'failing'
  await world.idle()
  stop()
  await cache.get('uncounted')

  const text = await scrape()
  for (const expected of [
    'stillwarm_hits_total{stillwarm_contract="user",stillwarm_source="store",stillwarm_stored_version="1",stillwarm_stale="false"} 4',
    'stillwarm_misses_total{stillwarm_contract="user"} 1',
    'stillwarm_pending_reads_total{stillwarm_contract="user",stillwarm_field="paymentTier"} 3',
    'stillwarm_origin_call_duration_count{stillwarm_contract="user",stillwarm_kind="load"} 1',
    'stillwarm_origin_call_duration_sum{stillwarm_contract="user",stillwarm_kind="hydrate",stillwarm_origin="payments",stillwarm_field="paymentTier"} 0.04',
    'stillwarm_budget_wait_duration_count{stillwarm_origin="payments",stillwarm_outcome="granted"} 1',
    'stillwarm_store_errors_total{}',
  ]) {
    expect(text).toContain(expected)
  }
  expect(text).not.toMatch(/secret|Ada/)
  for (const { descriptor, dataPoints } of await metrics()) {
    expect(descriptor.unit, descriptor.name).toMatch(/^(s|\{[a-z]+\})$/)
    for (const name of dataPoints.flatMap(({ attributes }) => Object.keys(attributes))) {
      expect(name).toMatch(/^stillwarm\.[a-z_]+$/)
    }
  }
  world.takeErrors()
})

test('the store errors and open circuits of several clients add up, and no error is lost or recounted', async () => {
  const world = fleet()
  const { meterProvider, values } = prometheus()
  const lines = range(3).map(() => world.line())
  const clients = lines.map(({ store }) => world.client({ store }))
  const stops = clients.map((client) => instrument(client, { meterProvider }))
  // The last client stays healthy, since its zeros are what would hide the others.
  for (const at of [0, 1]) {
    lines[at].state = 'silent'
    await world.clock.run(clients[at].cache(words, { ttl, load: () => 'word' }).get('key'))
  }
  const [first, second, third] = clients.map((client) => client.stats().storeErrors)
  expect([first > 0, second > 0, third]).toEqual([true, true, 0])
  expect(await values('store.errors')).toEqual([first + second])
  expect(await values('store.circuit_open')).toEqual([2])

  stops[0]()
  stops[0]()
  expect(await values('store.errors')).toEqual([first + second])
  expect(await values('store.circuit_open')).toEqual([1])

  instrument(clients[0], { meterProvider })
  expect(await values('store.errors')).toEqual([first + second])
  expect(await values('store.circuit_open')).toEqual([2])
  world.takeErrors()
})

test('the queues and slots of several clients add up, and fall to zero as they stop', async () => {
  const world = fleet()
  const { meterProvider, values } = prometheus()
  const stops = []
  for (const prefix of ['one', 'two']) {
    await world
      .client({ prefix })
      .cache(v2, { ttl })
      .setMany(keys.map((id) => [id, user2(id)]))
    const client = world.client({ prefix, origins: { payments: { concurrency: 1 } } })
    stops.push(instrument(client, { meterProvider }))
    await client
      .cache(v3, { ttl, hydrate: { paymentTier: { origin: 'payments', fetch: never } } })
      .getMany(keys)
  }
  await world.turn()
  const queuedAndHeld = async () => [...(await values('queue.depth')), ...(await values('budget.in_flight'))]

  expect(await queuedAndHeld()).toEqual([4, 2])
  stops[0]()
  expect(await queuedAndHeld()).toEqual([2, 1])
  stops[1]()
  expect(await queuedAndHeld()).toEqual([0, 0])
})

test('calls that fail together each have their own error.type, and one that succeeds has none', async () => {
  class PoolExhausted extends Error {}
  const loaders = {
    fine: () => 'word',
    builtIn: () => Promise.reject(new TypeError('secret')),
    unnamed: () => Promise.reject(new PoolExhausted('secret')),
    notAnError: () => Promise.reject('secret'),
    slow: never,
  }
  const world = fleet()
  const { meterProvider, points, scrape } = prometheus()
  const client = world.client()
  instrument(client, { meterProvider })
  const cache = client.cache(words, { ttl, load: (key) => loaders[key]() })
  await world.clock.run(Promise.allSettled(Object.keys(loaders).map((key) => cache.get(key))))

  const calls = await points('origin.call.duration')
  expect(new Map(calls.map(({ attributes, value }) => [attributes['error.type'], value.count]))).toEqual(
    new Map([undefined, 'TypeError', 'PoolExhausted', '_OTHER', 'TimeoutError'].map((type) => [type, 1])),
  )
  expect(await scrape()).not.toContain('secret')
})

test('a wait for the budget that ends in a rejection has an error.type', async () => {
  const world = await warm()
  const { meterProvider, points } = prometheus()
  const client = world.client({ origins: { payments: { concurrency: 1, overBudget: 'reject' } } })
  instrument(client, { meterProvider })
  const fetch = metered(world, 10_000, () => 'pro')
  const cache = client.cache(v3, { ttl, hydrate: { paymentTier: { origin: 'payments', fetch } } })
  const reads = keys.slice(0, 2).map((key) => cache.get(key, { need: ['paymentTier'] }))
  const [, refused] = await world.clock.run(Promise.allSettled(reads))

  expect((await points('budget.wait.duration')).map(({ attributes }) => attributes)).toContainEqual({
    'stillwarm.origin': 'payments',
    'stillwarm.outcome': 'reject',
    'error.type': refused.reason.name,
  })
})

test('one client reports to two providers, and stopping one leaves the other', async () => {
  const client = fleet().client()
  const backends = [prometheus(), prometheus()]
  const [stopFirst] = backends.map(({ meterProvider }) => instrument(client, { meterProvider }))
  const cache = client.cache(words, { ttl, load: () => 'word' })
  await cache.get('both')
  stopFirst()
  await cache.get('second only')

  const calls = await Promise.all(backends.map(({ values }) => values('origin.call.duration')))
  expect(calls).toMatchObject([[{ count: 1 }], [{ count: 2 }]])
})

test("a call's span nests in that of the request that caused it, and holds the loader's", async () => {
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
  const world = await warm()
  const exporter = new InMemorySpanExporter()
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] })
  const tracer = tracerProvider.getTracer('test')
  const client = world.client()
  instrument(client, { tracerProvider })
  const cache = client.cache(v3, {
    ttl,
    load: (id) => tracer.startSpan('query').end() ?? user3(id),
    hydrate: { paymentTier: (id) => Promise.reject(new TypeError(id)) },
  })
  await tracer.startActiveSpan('request', (span) =>
    cache.getMany([keys[0], 'secret-miss']).then(() => span.end()),
  )
  await world.idle()

  const spans = exporter.getFinishedSpans()
  const parentOf = (span) =>
    spans.find((it) => it.spanContext().spanId === span.parentSpanContext?.spanId)?.name
  expect(Object.fromEntries(spans.map((span) => [span.name, parentOf(span)]))).toEqual({
    request: undefined,
    'stillwarm.load': 'request',
    query: 'stillwarm.load',
    'stillwarm.hydrate': 'request',
  })
  expect(spans.find(({ name }) => name === 'stillwarm.hydrate')).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'stillwarm.field': 'paymentTier', 'error.type': 'TypeError' },
  })
  expect(
    JSON.stringify(spans.map(({ attributes, events, status }) => [attributes, events, status])),
  ).not.toContain('secret')
  expect(world.takeErrors()).toHaveLength(1)
})
