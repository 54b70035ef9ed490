//! zstd and AWS-LC call these functions if the process has them, and a host may have them for its own
//! copies. Declared hidden, they are never looked for outside this library.

macro_rules! hide {
    ($($name:ident),+) => {
        std::arch::global_asm!($(concat!(".weak ", stringify!($name), "\n.hidden ", stringify!($name))),+);
    };
}

hide!(
    ZSTD_trace_compress_begin,
    ZSTD_trace_compress_end,
    ZSTD_trace_decompress_begin,
    ZSTD_trace_decompress_end
);
hide!(OPENSSL_memory_alloc, OPENSSL_memory_free, OPENSSL_memory_get_size, OPENSSL_memory_realloc, sdallocx);
