//! The JNI door.
