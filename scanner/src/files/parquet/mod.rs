//! Parquet files, read a page at a time.

mod failure;
mod file;
mod int96;
mod local_pages;
mod page_sizes;
mod pages;
mod remote_pages;
mod rows;
mod source;
mod statistics;
pub(super) mod thrift;
mod widths;

pub(crate) use self::file::read;
pub(crate) use self::remote_pages::End;
pub(crate) use self::source::ParquetFile;
