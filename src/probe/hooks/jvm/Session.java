import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.Method;
import com.sun.jdi.ObjectCollectedException;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.event.ClassPrepareEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.EventSet;
import com.sun.jdi.event.LocatableEvent;
import com.sun.jdi.event.StepEvent;
import com.sun.jdi.request.ClassPrepareRequest;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.EventRequestManager;
import com.sun.jdi.request.StepRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;

/** One JVM under observation. An event suspends only its own thread, and only while it is being recorded. */
final class Session {
    private static final String COMPILER = "com.sun.tools.javac.api.JavacTool";

    /** Stepping on from a stop. */
    private record Walk(Spot spot, ThreadReference thread, AtomicInteger stepsLeft) { }

    private final Board board;
    private final VirtualMachine machine;
    private final EventRequestManager requests;
    private final int number;
    private final Set<ReferenceType> prepared = new HashSet<>();
    /** Threads that are running an expression's code, whose hits are not the program's. */
    private final Set<ThreadReference> evaluating = ConcurrentHashMap.newKeySet();
    /** Calling a method may raise further events, so it cannot be done on the thread that reads them. */
    private final ExecutorService workers = Executors.newCachedThreadPool();
    private final Set<Map<String, Object>> posted = ConcurrentHashMap.newKeySet();
    private final AtomicReference<Walk> walk = new AtomicReference<>();

    Session(Board board, VirtualMachine machine, int number) {
        this.board = board;
        this.machine = machine;
        this.number = number;
        requests = machine.eventRequestManager();
    }

    void run() {
        try {
            board.post(Map.of("kind", "attached"));
            board.spots.stream().flatMap(spot -> spot.classes.stream()).distinct().forEach(top -> await(top + "*"));
            await(COMPILER);
            boolean dumped = false;
            while (true) {
                EventSet events = machine.eventQueue().remove(50);
                if (events != null) {
                    dispatch(events);
                }
                if (!dumped && Files.exists(board.dir.resolve("dump"))) {
                    dumped = true;
                    Threads.dump(board, machine);
                }
            }
        } catch (VMDisconnectedException ended) {
            workers.shutdown();
        } catch (InterruptedException | IOException | IncompatibleThreadStateException | RuntimeException error) {
            board.post(Map.of("kind", "fault", "message", error.toString()));
            machine.dispose();
        }
    }

    private void await(String pattern) {
        ClassPrepareRequest request = requests.createClassPrepareRequest();
        request.addClassFilter(pattern);
        enable(request, null);
    }

    private static void enable(EventRequest request, Spot spot) {
        request.putProperty(Spot.class, spot);
        request.setSuspendPolicy(EventRequest.SUSPEND_EVENT_THREAD);
        request.enable();
    }

    private void dispatch(EventSet events) {
        for (Event event : events) {
            if (event instanceof ClassPrepareEvent loaded && prepared.add(loaded.referenceType())) {
                bind(loaded.referenceType());
            } else if (event instanceof LocatableEvent at && evaluating.add(at.thread())) {
                workers.execute(() -> observe(events, at.thread()));
                return;
            }
        }
        events.resume();
    }

    private void bind(ReferenceType type) {
        if (type.name().equals(COMPILER)) {
            type.methodsByName("getTask").stream().filter(it -> it.argumentTypeNames().size() == 6 && !it.isBridge())
                .forEach(it -> enable(requests.createBreakpointRequest(it.location()), null));
        }
        for (Spot spot : board.spots) {
            if (!spot.holds(type)) {
                continue;
            }
            Set<Method> methods = new HashSet<>();
            try {
                // A line's code may be in several pieces, and a breakpoint on each would count one pass twice.
                for (Location at : type.locationsOfLine(spot.line)) {
                    if (!at.method().isBridge() && (methods.add(at.method()) || spot.inFinally)) {
                        enable(requests.createBreakpointRequest(at), spot);
                    }
                }
            } catch (AbsentInformationException stripped) {
                continue;
            }
            if (!methods.isEmpty() || !spot.hasStatement) {
                postOnce(Map.of("kind", methods.isEmpty() ? "no_code" : "bound", "spot", spot.index));
            }
        }
    }

    private void observe(EventSet events, ThreadReference thread) {
        try {
            try {
                // A step that ends on a breakpoint comes in one set with it, and belongs to the earlier stop.
                for (Event event : events) {
                    if (event instanceof StepEvent) {
                        requests.deleteEventRequest(event.request());
                        stepped(thread);
                    }
                }
                for (Event event : events) {
                    if (event instanceof BreakpointEvent
                            && event.request().getProperty(Spot.class) instanceof Spot spot) {
                        pass(spot, thread);
                    } else if (event instanceof BreakpointEvent) {
                        keepNamesOfLocals(thread);
                    }
                }
                // Only now, since a step would also end inside the methods that are called to show values.
                if (walks(thread) && requests.stepRequests().isEmpty()) {
                    enable(requests.createStepRequest(thread, StepRequest.STEP_LINE, StepRequest.STEP_OVER), null);
                }
            } finally {
                evaluating.remove(thread);
                events.resume();
            }
        } catch (VMDisconnectedException ended) {
            workers.shutdown();
        } catch (IncompatibleThreadStateException | RuntimeException error) {
            board.post(Map.of("kind", "fault", "message", error.toString()));
        }
    }

    /** `java Main.java` compiles in memory and has no flag for -g, so it is added to the compiler's options. */
    private void keepNamesOfLocals(ThreadReference thread) throws IncompatibleThreadStateException {
        boolean launching = thread.frames().stream().limit(3)
            .anyMatch(frame -> frame.location().declaringType().name().startsWith("com.sun.tools.javac.launcher."));
        if (launching && thread.frame(0).getArgumentValues().get(3) instanceof ObjectReference options) {
            new Scope(thread, "").call(options, "add", List.of("-g"));
        }
    }

    private void pass(Spot spot, ThreadReference thread) throws IncompatibleThreadStateException {
        Scope scope = new Scope(thread, spot.prefix);
        try {
            if (!board.condition.isEmpty()
                    && !Operators.truth(scope.unbox(Expression.evaluate(board.condition, scope)))) {
                postOnce(Map.of("kind", "passed", "spot", spot.index));
                return;
            }
        } catch (IllegalArgumentException | ObjectCollectedException failure) {
            postOnce(Map.of("kind", "passed", "spot", spot.index, "error", reason(failure)));
            return;
        }
        long earlier = board.countHit(spot);
        if (earlier < board.maxValues && !spot.expressions.isEmpty()) {
            List<Map<String, String>> readings = new ArrayList<>();
            for (String expression : spot.expressions) {
                try {
                    readings.add(Map.of("value", scope.show(Expression.evaluate(expression, scope))));
                } catch (IllegalArgumentException | ObjectCollectedException failure) {
                    readings.add(Map.of("error", reason(failure)));
                }
            }
            List<?> stack = board.stack ? board.frames(thread) : List.of();
            board.post(Map.of("kind", "hit", "spot", spot.index, "readings", readings, "stack", stack));
        }
        Walk next = board.steps == 0 ? null : new Walk(spot, thread, new AtomicInteger(board.steps));
        if (spot.stop && earlier < board.maxStops && walk.compareAndSet(null, next)) {
            recordStop(spot, false, thread);
        }
    }

    private static String reason(RuntimeException failure) {
        return failure.getMessage() == null ? failure.toString() : failure.getMessage();
    }

    private void stepped(ThreadReference thread) throws IncompatibleThreadStateException {
        Walk current = walk.get();
        recordStop(current.spot(), true, thread);
        if (current.stepsLeft().decrementAndGet() == 0) {
            walk.set(null);
        }
    }

    private boolean walks(ThreadReference thread) {
        Walk current = walk.get();
        return current != null && current.thread().equals(thread);
    }

    private void recordStop(Spot spot, boolean stepped, ThreadReference thread)
            throws IncompatibleThreadStateException {
        board.post(Map.of("kind", "stop", "spot", spot.index, "process", number, "stepped", stepped,
            "stack", board.frames(thread), "locals", new Scope(thread, spot.prefix).locals()));
    }

    private void postOnce(Map<String, Object> sighting) {
        if (posted.size() < 1000 && posted.add(sighting)) {
            board.post(sighting);
        }
    }
}
