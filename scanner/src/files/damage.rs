//! The `parquet` and `orc-rust` crates panic on some damaged files.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Result, error};

/// Runs a step of decoding, in which a panic means a damaged file. After an error, the decoder must not be used.
pub(crate) fn decoding<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err(error!(Corrupt, "its decoder gave up: {}", text.unwrap_or("no message")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn a_panic_is_a_damaged_file_and_an_error_keeps_its_kind() {
        let panicked = decoding::<()>(|| panic!("out of bounds: {}", 7)).unwrap_err();
        assert_eq!(panicked.kind(), ErrorKind::Corrupt);
        assert!(panicked.to_string().contains("out of bounds: 7"));
        assert_eq!(
            decoding::<()>(|| Err(error!(Cancelled, "stop"))).unwrap_err().kind(),
            ErrorKind::Cancelled
        );
    }
}
