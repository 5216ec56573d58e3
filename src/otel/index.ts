import { type MeterProvider, metrics, type TracerProvider, trace } from '@opentelemetry/api'
import { checkOptionNames } from '../base/options.js'
import type { Client } from '../client/client.js'
import { recordEvents } from './events.js'
import { addInterceptor } from './interceptors.js'
import { recordOriginCalls } from './origin-calls.js'
import { observeStats } from './stats.js'

/** Where {@link instrument} reports to, in place of the global providers. */
export interface InstrumentOptions {
  /**
   * Takes the metrics. Default: the global provider as it is when `instrument` is called, so start your SDK first.
   *
   * @example
   * ```ts
   * import { PrometheusExporter } from '@opentelemetry/exporter-prometheus'
   * import { MeterProvider } from '@opentelemetry/sdk-metrics'
   * import { instrument } from 'stillwarm/otel'
   *
   * instrument(client, { meterProvider: new MeterProvider({ readers: [new PrometheusExporter()] }) })
   * ```
   */
  readonly meterProvider?: MeterProvider
  /**
   * Takes the spans, one for each call of a loader or hydrator. Default: the global provider.
   *
   * @example
   * ```ts
   * import { BasicTracerProvider, ConsoleSpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
   * import { instrument } from 'stillwarm/otel'
   *
   * const spanProcessors = [new SimpleSpanProcessor(new ConsoleSpanExporter())]
   * instrument(client, { tracerProvider: new BasicTracerProvider({ spanProcessors }) })
   * ```
   */
  readonly tracerProvider?: TracerProvider
}

/**
 * Reports a client's work as OpenTelemetry metrics and spans, none of which carries a key or a value.
 * The metrics of clients that share a meter provider are added up.
 *
 * On a failure, `error.type` is the error's name, or its class if that name is just `Error`, or `_OTHER` for
 * something that is not an error. Messages are never recorded, since they may quote a key.
 *
 * @returns A function that stops the reporting, and lets the meter provider forget the client.
 * @example
 * ```ts
 * import { createClient } from 'stillwarm'
 * import { instrument } from 'stillwarm/otel'
 *
 * const client = createClient()
 * const stop = instrument(client)
 *
 * // When you are done with the client:
 * await client.close()
 * stop()
 * ```
 */
export function instrument(client: Client, options: InstrumentOptions = {}): () => void {
  checkOptionNames('instrument', options, ['meterProvider', 'tracerProvider'])
  const { meterProvider = metrics.getMeterProvider(), tracerProvider = trace.getTracerProvider() } = options
  const meter = meterProvider.getMeter('stillwarm')
  const stops = [
    recordEvents(client, meter),
    observeStats(client, meter),
    addInterceptor(client, recordOriginCalls(tracerProvider.getTracer('stillwarm'), meter)),
  ]
  return () => {
    for (const stop of stops) stop()
  }
}
