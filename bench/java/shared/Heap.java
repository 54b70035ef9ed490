import java.lang.management.ManagementFactory;
import javax.management.ObjectName;

final class Heap {
    private Heap() {}

    /** Gives unused memory back to the kernel, so that the next read's peak is its own. */
    static void shrink() throws Exception {
        System.gc();
        ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        ManagementFactory.getPlatformMBeanServer().invoke(commands, "systemTrimNativeHeap", null, null);
    }
}
