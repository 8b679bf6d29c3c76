import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.StackFrame;
import com.sun.jdi.ThreadReference;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** The folder shared with pdebug: the plan to follow, and what was seen. board.rs gives its layout. */
final class Board {
    private static final int MAX_FRAMES = 30;
    private static final int LONGEST_TEXT = 4000;

    final Path dir;
    final String condition;
    final boolean stack;
    final int steps;
    final int maxValues;
    final int maxStops;
    final List<Spot> spots = new ArrayList<>();

    Board(Path dir) throws IOException {
        this.dir = dir;
        Iterator<String> words = List.of(Files.readString(dir.resolve("plan.txt")).split("\0", -1)).iterator();
        condition = words.next();
        stack = Boolean.parseBoolean(words.next());
        steps = Integer.parseInt(words.next());
        maxValues = Integer.parseInt(words.next());
        maxStops = Integer.parseInt(words.next());
        while (words.hasNext()) {
            spots.add(new Spot(spots.size(), words));
        }
    }

    void post(Map<String, Object> sighting) {
        append("seen.jsonl", json(sighting) + "\n");
    }

    /** Counts a hit, and returns how many came before it. */
    synchronized long countHit(Spot spot) {
        append(spot.index + ".hits", ".");
        return spot.hits++;
    }

    /** The thread must be suspended. */
    List<Map<String, Object>> frames(ThreadReference thread) throws IncompatibleThreadStateException {
        List<Map<String, Object>> frames = new ArrayList<>();
        for (StackFrame frame : thread.frames(0, Math.min(MAX_FRAMES, thread.frameCount()))) {
            Location at = frame.location();
            String function = at.declaringType().name() + "." + at.method().name();
            try {
                String path = at.sourcePath();
                String file = spots.stream().filter(spot -> spot.holds(at.declaringType()))
                    .map(spot -> spot.file.toString()).findFirst().orElse(path);
                frames.add(at.lineNumber() < 1 ? Map.of("function", function)
                    : Map.of("function", function, "file", file, "line", at.lineNumber()));
            } catch (AbsentInformationException generated) {
                frames.add(Map.of("function", function));
            }
        }
        return frames;
    }

    /** Unlike a channel, a stream is not closed by an interrupt. */
    private synchronized void append(String name, String text) {
        try (FileOutputStream file = new FileOutputStream(dir.resolve(name).toFile(), true)) {
            file.write(text.getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static String json(Object value) {
        if (value instanceof Map<?, ?> map) {
            StringJoiner fields = new StringJoiner(",", "{", "}");
            map.forEach((name, field) -> fields.add(json(name) + ":" + json(field)));
            return fields.toString();
        }
        if (value instanceof List<?> list) {
            StringJoiner items = new StringJoiner(",", "[", "]");
            list.forEach(item -> items.add(json(item)));
            return items.toString();
        }
        return value instanceof String text ? quote(text) : String.valueOf(value);
    }

    /** The text as a string literal, of both JSON and Java. */
    static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        text.codePoints().limit(LONGEST_TEXT).forEach(point -> {
            switch (point) {
                case '"', '\\' -> quoted.append('\\').append((char) point);
                case '\n' -> quoted.append("\\n");
                case '\t' -> quoted.append("\\t");
                default -> quoted.append(point < ' ' ? String.format("\\u%04x", point) : Character.toString(point));
            }
        });
        return quoted.append('"').toString();
    }
}
