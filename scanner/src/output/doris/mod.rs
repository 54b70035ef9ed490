//! Doris's off-heap column layout.
