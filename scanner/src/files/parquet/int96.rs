//! Paimon stores a timestamp of more than six digits as INT96, which holds far more years than 64 bits
//! of nanoseconds do. The `parquet` crate wraps such a value round, so pages are checked before it sees them.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use crate::error::{Result, bail, error};

const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// `page` is decompressed.
pub(super) fn check_range(page: &Page, column: &ColumnDescriptor) -> Result<()> {
    let values =
        plain_values(page, column).ok_or_else(|| error!(Corrupt, "a page's levels do not fit in it"))?;
    for [nanos @ .., a, b, c, d] in values.as_chunks::<12>().0 {
        let days = i128::from(i32::from_le_bytes([*a, *b, *c, *d])) - JULIAN_DAY_OF_1970;
        if i64::try_from(days * NANOS_PER_DAY + i128::from(i64::from_le_bytes(*nanos))).is_err() {
            bail!(
                Unsupported,
                "column `{}` has a timestamp outside the years 1677 to 2262, which Arrow's nanoseconds cannot hold",
                column.path().parts()[0]
            );
        }
    }
    Ok(())
}

/// Empty for a page that only points into its dictionary.
fn plain_values<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<&'a [u8]> {
    match page {
        Page::DictionaryPage { buf, .. } => Some(buf),
        Page::DataPageV2 {
            buf, encoding: Encoding::PLAIN, def_levels_byte_len, rep_levels_byte_len, ..
        } => buf.get(*def_levels_byte_len as usize + *rep_levels_byte_len as usize..),
        Page::DataPage { buf, encoding: Encoding::PLAIN, .. } => {
            let mut rest = &buf[..];
            // Each kind of level that the column has comes first, after its length.
            for _ in [column.max_rep_level(), column.max_def_level()].into_iter().filter(|&max| max > 0) {
                let (length, levels) = rest.split_first_chunk()?;
                rest = levels.get(u32::from_le_bytes(*length) as usize..)?;
            }
            Some(rest)
        }
        _ => Some(&[]),
    }
}
