// A BE exports its own zstd and OpenSSL. If a call of laketail's reached these, the host would abort.
#include <stdlib.h>

#define BROKEN(name) \
  void name(void);   \
  void name(void) { abort(); }

BROKEN(ZSTD_createDCtx)
BROKEN(ZSTD_freeDCtx)
BROKEN(ZSTD_decompress)
BROKEN(ZSTD_decompressDCtx)
BROKEN(ZSTD_decompressStream)
BROKEN(ZSTD_DCtx_loadDictionary)
BROKEN(ZSTD_DCtx_reset)
BROKEN(ZSTD_initDStream)
BROKEN(ZSTD_isError)
BROKEN(HUF_decompress4X_usingDTable)
BROKEN(FSE_readNCount)
BROKEN(OPENSSL_init_ssl)
BROKEN(SSL_CTX_new)
BROKEN(SSL_new)

// zstd calls these hooks if anything in the process has them.
BROKEN(ZSTD_trace_decompress_begin)
BROKEN(ZSTD_trace_decompress_end)
