package laketail;

import java.io.IOException;

/** A failure, with a message that names its cause. Each kind is a subclass, and more may be added. */
@SuppressWarnings("serial")
public abstract class LaketailException extends IOException {
    private LaketailException(String message) {
        super(message);
    }

    /** A range, option, setting or statement is malformed, or a call came out of order or after a close. */
    public static final class InvalidInput extends LaketailException {
        public InvalidInput(String message) {
            super(message);
        }
    }

    /** A table, column, partition or bucket does not exist. */
    public static final class NotFound extends LaketailException {
        public NotFound(String message) {
            super(message);
        }
    }

    /** The input is valid, but laketail cannot read it. */
    public static final class Unsupported extends LaketailException {
        public Unsupported(String message) {
            super(message);
        }
    }

    /** Authentication or authorization failed, or a driver is not the allowed one. */
    public static final class PermissionDenied extends LaketailException {
        public PermissionDenied(String message) {
            super(message);
        }
    }

    /** A server or the storage failed, or stayed silent for {@code stall_timeout}. */
    public static final class Unavailable extends LaketailException {
        public Unavailable(String message) {
            super(message);
        }
    }

    /** What was planned is no longer there. Planning again may succeed. */
    public static final class Stale extends LaketailException {
        public Stale(String message) {
            super(message);
        }
    }

    /** Stored or received bytes are damaged. */
    public static final class Corrupt extends LaketailException {
        public Corrupt(String message) {
            super(message);
        }
    }

    /** A cap or the memory limit was passed. */
    public static final class LimitExceeded extends LaketailException {
        public LimitExceeded(String message) {
            super(message);
        }
    }

    /** The scanner was cancelled, or closed during the call. */
    public static final class Cancelled extends LaketailException {
        public Cancelled(String message) {
            super(message);
        }
    }

    /** A fault in laketail itself, such as a panic. Other ranges and scanners are unharmed. */
    public static final class Internal extends LaketailException {
        public Internal(String message) {
            super(message);
        }
    }
}
