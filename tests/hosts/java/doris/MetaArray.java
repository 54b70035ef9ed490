import java.nio.ByteBuffer;

/** Walks a batch's words as a BE does: the row count, and then each column's buffers. */
final class MetaArray {
    final int rows;
    private final long address;
    private int words;

    MetaArray(long address) {
        this.address = address;
        rows = Math.toIntExact(word());
    }

    int wordsRead() {
        return words;
    }

    private long word() {
        return Backend.memory(address + 8L * words++, 8).getLong();
    }

    ByteBuffer next(long bytes) {
        return Backend.memory(word(), bytes);
    }

    /** A BE reads offsets through typed pointers. */
    ByteBuffer nextOffsets(int count, int width) {
        long start = word();
        if (start % width != 0) {
            throw new IllegalStateException("offsets are not aligned");
        }
        return Backend.memory(start, (long) count * width);
    }

    static int lastOffset(ByteBuffer offsets, int width) {
        int last = offsets.capacity() - width;
        return last < 0 ? 0 : width == 4 ? offsets.getInt(last) : Math.toIntExact(offsets.getLong(last));
    }
}
