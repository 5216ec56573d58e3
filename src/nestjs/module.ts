import {
  type ConfigurableModuleAsyncOptions,
  ConfigurableModuleBuilder,
  type DynamicModule,
  Logger,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
  type Provider,
} from '@nestjs/common'
import { ModulesContainer } from '@nestjs/core'
import { Client, type ClientOptions, createClient } from '../client/client.js'
import { bindCachedMethods } from './cached-methods.js'

/** What `forRootAsync`'s `useClass` and `useExisting` name. */
export interface StillwarmOptionsFactory {
  /** Gives the options for `createClient`. It is called once, as the application starts. */
  createStillwarmOptions(): ClientOptions | Promise<ClientOptions>
}

const { ConfigurableModuleClass: Options, MODULE_OPTIONS_TOKEN: OPTIONS } =
  new ConfigurableModuleBuilder<ClientOptions>({ moduleName: 'Stillwarm' })
    .setFactoryMethodName('createStillwarmOptions')
    .build()

/**
 * Gives every module of the application one client, which starts and stops with it.
 *
 * It awaits `ready()` at bootstrap, logs background errors, and closes the client after every other shutdown hook.
 * Close a Redis client of your own after `app.close()`.
 */
// biome-ignore lint/complexity/noStaticOnlyClass: Nest knows a module by its class.
export class StillwarmModule {
  /**
   * Makes the module from `createClient`'s options. Import it once, in the root module: it is global. With no
   * options the store is in memory, which suits tests. `types` is for `@Cached` and `wrap`.
   *
   * @example
   * ```ts
   * import { StillwarmModule } from 'stillwarm/nestjs'
   * import { redisStore } from 'stillwarm/redis'
   *
   * const imports = [StillwarmModule.forRoot({ store: redisStore('redis://127.0.0.1:6379') })]
   * ```
   */
  static forRoot(options: ClientOptions = {}): DynamicModule {
    return withClient(Options.register(options))
  }

  /**
   * Like `forRoot`, with options that come from other providers, through `useFactory`, `useClass` or
   * `useExisting`.
   *
   * @example
   * ```ts
   * import { StillwarmModule } from 'stillwarm/nestjs'
   * import { redisStore } from 'stillwarm/redis'
   *
   * class Config {
   *   readonly redisUrl = 'redis://127.0.0.1:6379'
   * }
   * declare class ConfigModule {}
   *
   * StillwarmModule.forRootAsync({
   *   imports: [ConfigModule],
   *   inject: [Config],
   *   useFactory: (config: Config) => ({ store: redisStore(config.redisUrl) }),
   * })
   * ```
   */
  static forRootAsync(
    options: ConfigurableModuleAsyncOptions<ClientOptions, 'createStillwarmOptions'>,
  ): DynamicModule {
    return withClient(Options.registerAsync(options))
  }
}

function withClient({ imports = [], providers = [] }: DynamicModule): DynamicModule {
  const own: Provider[] = [
    { provide: Client, inject: [OPTIONS], useFactory: createClient },
    { provide: Symbol('stillwarm hooks'), inject: [Client, ModulesContainer], useFactory: hooksFor },
  ]
  return {
    module: StillwarmModule,
    global: true,
    imports,
    providers: [...providers, ...own],
    exports: [Client],
  }
}

function hooksFor(
  client: Client,
  modules: ModulesContainer,
): OnModuleInit & OnApplicationBootstrap & OnApplicationShutdown {
  const logger = new Logger('Stillwarm')
  client.on('error', (error) => logger.warn(`${error.code}: ${error.message}`))

  // Nest stops the modules furthest from the root last, and global ones tie. Without this, a global module
  // that was imported before this one would find the client closed in its own shutdown hook.
  for (const module of modules.values()) {
    if (module.metatype === StillwarmModule) module.distance = Number.POSITIVE_INFINITY
  }

  return {
    onModuleInit: () => bindCachedMethods(client, modules),
    // Not onModuleInit, in which the application may still be connecting the Redis client that it gave us.
    onApplicationBootstrap: () => client.ready(),
    // The last hook, and the only one that runs after the HTTP server has finished its requests.
    onApplicationShutdown: () => client.close(),
  }
}
