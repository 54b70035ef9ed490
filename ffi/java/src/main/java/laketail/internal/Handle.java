package laketail.internal;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import laketail.LaketailException;

/** The number of an object in the library. One that nobody closes is closed when it is collected. */
public final class Handle {
    public interface Call<T> {
        T with(long id) throws LaketailException;
    }

    public interface Action {
        void with(long id) throws LaketailException;
    }

    private static final Cleaner CLEANER = Cleaner.create();

    private final long id;
    private final Cleaner.Cleanable closer;

    public Handle(long id) {
        this.id = id;
        closer = CLEANER.register(this, () -> Native.close(id));
    }

    public <T> T call(Call<T> call) throws LaketailException {
        try {
            return call.with(id);
        } finally {
            // The collector could otherwise close it in the middle of its last call.
            Reference.reachabilityFence(this);
        }
    }

    public void run(Action action) throws LaketailException {
        call(same -> {
            action.with(same);
            return null;
        });
    }

    public void cancel() {
        Native.cancel(id);
    }

    public void close() {
        closer.clean();
    }
}
