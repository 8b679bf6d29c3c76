import com.sun.jdi.Field;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.StackFrame;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VirtualMachine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A dump of a JVM's threads, with the locks that each holds and awaits. */
final class Threads {
    private static final List<String> STATES =
        List.of("ended", "running", "sleeping", "blocked", "waiting", "not started");

    /** The field in which each object was found. */
    private final Map<ObjectReference, String> fields = new HashMap<>();

    private Threads() { }

    static void dump(Board board, VirtualMachine machine) throws IOException, IncompatibleThreadStateException {
        Path busy = Files.createTempFile(board.dir, "jvm", ".dumping");
        try {
            machine.suspend();
            List<ThreadReference> threads = machine.allThreads().stream().filter(Threads::isTheProgramsOwn).toList();
            board.post(Map.of("kind", "threads", "threads", new Threads().describe(board, threads)));
            machine.resume();
        } finally {
            Files.delete(busy);
        }
    }

    private static boolean isTheProgramsOwn(ThreadReference thread) {
        return thread.threadGroup() != null && !thread.name().equals("DestroyJavaVM")
            && !List.of("system", "InnocuousThreadGroup").contains(thread.threadGroup().name());
    }

    private List<Map<String, Object>> describe(Board board, List<ThreadReference> threads)
            throws IncompatibleThreadStateException {
        Map<ThreadReference, ObjectReference> awaited = new HashMap<>();
        for (ThreadReference thread : threads) {
            thread.frames().stream().limit(100).forEach(this::learnFields);
            ObjectReference monitor = thread.currentContendedMonitor();
            awaited.put(thread, monitor == null ? read(thread, "parkBlocker") : monitor);
        }
        List<Map<String, Object>> described = new ArrayList<>();
        for (ThreadReference thread : threads) {
            List<ObjectReference> held = new ArrayList<>(thread.ownedMonitors());
            // JDI knows only monitors. A lock of java.util.concurrent is found through the thread that awaits it.
            awaited.values().stream()
                .filter(lock -> thread.equals(read(lock, "exclusiveOwnerThread"))).forEach(held::add);
            Map<String, Object> one = new HashMap<>(Map.of("name", thread.name(), "stack", board.frames(thread)));
            one.put("state", thread.status() < 0 ? null : STATES.get(thread.status()));
            one.put("holds", held.stream().distinct().map(this::name).toList());
            one.put("awaits", awaited.get(thread) == null ? null : name(awaited.get(thread)));
            described.add(one);
        }
        return described;
    }

    private void learnFields(StackFrame frame) {
        ReferenceType type = frame.location().declaringType();
        if (type.name().matches("(java|jdk|sun)\\..*")) {
            return;
        }
        ObjectReference self = frame.thisObject();
        for (Field field : type.fields()) {
            Object content = field.isStatic() ? type.getValue(field) : self == null ? null : self.getValue(field);
            if (!field.isSynthetic() && content instanceof ObjectReference value) {
                String name = type.name().replaceAll(".*\\.", "") + "." + field.name();
                fields.putIfAbsent(value, name);
                // Threads wait on the synchroniser inside such a lock.
                fields.putIfAbsent(read(value, "sync"), name);
            }
        }
    }

    private static ObjectReference read(ObjectReference object, String name) {
        Field field = object == null ? null : object.referenceType().fieldByName(name);
        return field != null && object.getValue(field) instanceof ObjectReference value ? value : null;
    }

    private String name(ObjectReference lock) {
        String identity = lock.type().name() + "#" + lock.uniqueID();
        return fields.containsKey(lock) ? fields.get(lock) + " (" + identity + ")" : identity;
    }
}
