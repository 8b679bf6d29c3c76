# Known kinds of error. docs/triage.md gives the format, which a project's .pdebug/patterns.yaml shares.
patterns:
  - id: null-access
    title: A missing value is used
    phrases:
      - "NullPointerException"
      - "NullReferenceException"
      - "'NoneType' object"
      - "Cannot read properties of undefined"
      - "Cannot read properties of null"
      - "Cannot read property"
      - "Cannot set properties of undefined"
      - "Cannot destructure property"
      - "undefined is not an object"
      - "nil pointer dereference"
      - "nil:NilClass"
      - "for nil"
      - "Null check operator used on a null value"
      - "was called on null"
    causes:
      - A lookup or call gave nothing, and its caller assumed a value
      - The value is read before it is set, or after it is cleared
    next_steps:
      - Follow the value back from the failing line to where it was last set
      - Decide whether nothing is a valid answer there before adding a guard

  - id: missing-key
    title: A key is not in the map
    phrases:
      - "KeyError"
      - "KeyNotFoundException"
      - "NoSuchElementException"
      - "key not found"
      - "no entry found for key"
    causes:
      - The key differs in case, type or spacing from the stored one
      - The entry is optional, or is added later
    next_steps:
      - Log the key beside the keys that are there
      - Find where the map is filled

  - id: index-out-of-range
    title: An index is out of range
    phrases:
      - "IndexError"
      - "IndexOutOfBoundsException"
      - "ArrayIndexOutOfBoundsException"
      - "StringIndexOutOfBoundsException"
      - "IndexOutOfRangeException"
      - "ArgumentOutOfRangeException"
      - "index out of range"
      - "index out of bounds"
      - "slice bounds out of range"
      - "out of range for slice"
      - "std::out_of_range"
      - "Not in inclusive range"
    causes:
      - A bound is off by one
      - The collection is empty, or shrank after the index was worked out
    next_steps:
      - Log the index and the length at the failing line
      - Try inputs of length zero and one

  - id: division-by-zero
    title: Division by zero
    phrases:
      - "ZeroDivisionError"
      - "DivideByZeroException"
      - "division by zero"
      - "divide by zero"
      - "divided by 0"
      - "/ by zero"
      - "SIGFPE"
    causes:
      - The divisor counts a collection that is empty
      - A default of zero was never replaced
    next_steps:
      - Find the input that makes the divisor zero
      - Decide what the result should be for that input

  - id: missing-member
    title: An object lacks a method or attribute
    phrases:
      - "AttributeError"
      - "NoMethodError"
      - "is not a function"
      - "is not callable"
    causes:
      - The object is of another type than the code expects
      - The member was renamed, here or in a dependency
    next_steps:
      - Log the object's type at the failing line
      - Search the history and the dependency's change log for the name

  - id: undefined-name
    title: A name is not defined
    phrases:
      - "NameError"
      - "UnboundLocalError"
      - "ReferenceError"
      - "cannot find symbol"
      - "cannot find value"
      - "was not declared in this scope"
      - "uninitialized constant"
    causes:
      - A misspelling or a missing import
      - It is assigned on only some paths
    next_steps:
      - Find the definition, and check that it comes first on every path

  - id: wrong-type
    title: A value has the wrong type
    phrases:
      - "ClassCastException"
      - "InvalidCastException"
      - "unsupported operand type"
      - "can only concatenate"
      - "is not iterable"
      - "is not subscriptable"
      - "interface conversion"
      - "is not a subtype of type"
      - "no implicit conversion"
    causes:
      - Parsed data is used without conversion
      - Two callers pass different shapes
    next_steps:
      - Log the value's type where it enters the program
      - Compare a working call with the failing one

  - id: wrong-arguments
    title: A call does not fit the signature
    phrases:
      - "unexpected keyword argument"
      - "required positional argument"
      - "required positional arguments"
      - "positional arguments but"
      - "wrong number of arguments"
      - "ERR_INVALID_ARG_TYPE"
    causes:
      - The signature changed, and one caller did not
      - An override or callback differs from what calls it
    next_steps:
      - List every caller
      - Compare the installed dependency with the locked version

  - id: type-check
    title: The types do not check
    phrases:
      - "mismatched types"
      - "is not assignable to"
      - "incompatible types"
      - "does not exist on type"
      - "trait bound"
    causes:
      - A definition changed without its users
      - A dependency's types changed
    next_steps:
      - Fix the first error, since the rest often follow from it

  - id: missing-module
    title: A module cannot be found
    phrases:
      - "ModuleNotFoundError"
      - "No module named"
      - "Cannot find module"
      - "ERR_MODULE_NOT_FOUND"
      - "ClassNotFoundException"
      - "NoClassDefFoundError"
      - "cannot load such file"
      - "unresolved import"
      - "no required module provides package"
      - "Could not load file or assembly"
    causes:
      - It is not installed in the environment that runs
      - Its path differs in case, or it is left out of the package
    next_steps:
      - Print the interpreter and its search path
      - Install from the lock file into a clean environment

  - id: import-cycle
    title: Modules import each other
    phrases:
      - "circular import"
      - "partially initialized module"
      - "import cycle not allowed"
      - "before initialization"
      - "circular dependency"
    causes:
      - Each of two modules needs the other while it loads
    next_steps:
      - Follow the imports in the trace, and move what both need into a third module

  - id: module-format
    title: ES modules and CommonJS are mixed
    languages: [javascript]
    phrases:
      - "ERR_REQUIRE_ESM"
      - "Cannot use import statement outside a module"
      - "require is not defined"
      - "does not provide an export named"
    causes:
      - A dependency became ESM only
      - The package's `type` disagrees with the compiler's output
    next_steps:
      - Compare `type` and `exports` in package.json with the build settings

  - id: version-mismatch
    title: Built against another version
    phrases:
      - "NoSuchMethodError"
      - "AbstractMethodError"
      - "UnsupportedClassVersionError"
      - "MissingMethodException"
      - "cannot import name"
      - "undefined symbol"
      - "undefined reference to"
      - "NODE_MODULE_VERSION"
    causes:
      - Two versions of one dependency are present
      - Build output is stale
    next_steps:
      - Print the resolved dependency tree
      - Build from clean

  - id: syntax
    title: The source does not parse
    phrases:
      - "IndentationError"
      - "TabError"
      - "invalid syntax"
      - "SyntaxError"
      - "syntax error"
    causes:
      - A bracket or quote is left open above the reported line
      - The syntax is newer than the runtime
    next_steps:
      - Read the last change to the file
      - Check the runtime's version

  - id: bad-json
    title: Text is not the JSON that was expected
    phrases:
      - "JSONDecodeError"
      - "is not valid JSON"
      - "in JSON at position"
      - "Unexpected end of JSON input"
      - "JsonParseException"
      - "JsonReaderException"
      - "JSON::ParserError"
      - "looking for beginning of value"
    causes:
      - The body is empty, cut short or an HTML error page
      - The text was encoded twice
    next_steps:
      - Log the status and the first bytes before parsing

  - id: bad-number
    title: Text is not a number
    phrases:
      - "NumberFormatException"
      - "invalid literal for int"
      - "could not convert string to float"
      - "ParseIntError"
      - "ParseFloatError"
      - "strconv.Atoi"
      - "was not in a correct format"
    causes:
      - The text is empty, or has spaces, units or a locale's separators
    next_steps:
      - Log the exact text in quotes, and find where it comes from

  - id: encoding
    title: Text is in another encoding
    phrases:
      - "UnicodeDecodeError"
      - "UnicodeEncodeError"
      - "MalformedInputException"
      - "invalid byte sequence"
      - "Utf8Error"
      - "is not a char boundary"
    causes:
      - The platform's default encoding is relied on
      - Text is cut by bytes inside a character
    next_steps:
      - Dump the bytes around the position
      - Try a short input that is not ASCII

  - id: date-time
    title: A date or time zone is misread
    phrases:
      - "offset-naive and offset-aware"
      - "DateTimeParseException"
      - "Invalid time value"
      - "Invalid Date"
      - "does not match format"
      - "day is out of range for month"
    causes:
      - Local and universal times are mixed
      - A month's end or a clock change is not allowed for
    next_steps:
      - Run again with TZ set to UTC, then to a distant zone

  - id: recursion
    title: Recursion does not end
    phrases:
      - "RecursionError"
      - "StackOverflowError"
      - "StackOverflowException"
      - "Maximum call stack size exceeded"
      - "stack overflow"
      - "stack-overflow"
      - "stack level too deep"
    causes:
      - The base case misses an input
      - The data has a cycle, or an accessor calls itself
    next_steps:
      - Find the frames that repeat, and log their arguments

  - id: out-of-memory
    title: Memory runs out
    phrases:
      - "OutOfMemoryError"
      - "OutOfMemoryException"
      - "MemoryError"
      - "out of memory"
      - "std::bad_alloc"
      - "OOMKilled"
    causes:
      - A cache or queue has no bound
      - A whole input is loaded at once, or a size is miscalculated
    next_steps:
      - Compare heap snapshots at two moments
      - See how memory grows with the input

  - id: integer-overflow
    title: Arithmetic overflows
    phrases:
      - "with overflow"
      - "integer overflow"
      - "OverflowError"
      - "OverflowException"
    causes:
      - An unsigned value goes below zero
      - A product outgrows its type
    next_steps:
      - Log both operands, and test the smallest and largest inputs

  - id: unwrap
    title: An unwrap met None or Err
    languages: [rust]
    phrases:
      - "Option::unwrap()"
      - "Result::unwrap()"
    causes:
      - A case that was thought impossible occurs
      - An error that callers should handle is unwrapped
    next_steps:
      - Read the Err value, and follow it to where it was made
      - Run with RUST_BACKTRACE=1

  - id: refcell
    title: A RefCell is borrowed twice
    languages: [rust]
    phrases:
      - "already borrowed"
      - "already mutably borrowed"
      - "BorrowMutError"
    causes:
      - A guard lives across a call that comes back to the same cell
    next_steps:
      - Find the earlier borrow up the stack, and end it before the call

  - id: borrow-check
    title: The borrow checker refuses
    languages: [rust]
    phrases:
      - "borrow of moved value"
      - "use of moved value"
      - "cannot borrow"
      - "does not live long enough"
    causes:
      - A value is used after it is moved
      - Two borrows overlap
    next_steps:
      - Read the spans that the compiler marks, and shorten the first borrow

  - id: nil-map
    title: A nil map is written to
    languages: [go]
    phrases:
      - "assignment to entry in nil map"
    causes:
      - A struct was made without its constructor
      - An inner map was never made
    next_steps:
      - Find each place that creates the owner of the map

  - id: closed-channel
    title: A channel is used after closing
    languages: [go]
    phrases:
      - "send on closed channel"
      - "close of closed channel"
      - "negative WaitGroup counter"
    causes:
      - More than one goroutine thinks that it owns the shutdown
    next_steps:
      - List who closes and who sends, and run with -race

  - id: deadlock
    title: Threads wait for each other
    phrases:
      - "deadlock"
      - "lock-order-inversion"
    causes:
      - Two locks are taken in opposite orders
      - A sender or receiver has already gone
    next_steps:
      - Dump all threads with `pdebug probe --threads-after`, and note what each holds

  - id: data-race
    title: Shared data is not guarded
    phrases:
      - "data race"
      - "concurrent map writes"
      - "concurrent map read and map write"
    causes:
      - One access misses the lock that the others take
    next_steps:
      - Compare the two stacks of the report
      - Repeat the test, with `--flaky`

  - id: changed-while-iterating
    title: A collection changes during a loop over it
    phrases:
      - "ConcurrentModificationException"
      - "changed size during iteration"
      - "Collection was modified"
      - "Concurrent modification during iteration"
    causes:
      - The loop's body, or a callback of it, adds or removes
      - Another thread writes
    next_steps:
      - Find every write that the loop can reach

  - id: use-after-free
    title: Memory is used after it is freed
    languages: [c]
    phrases:
      - "heap-use-after-free"
      - "stack-use-after-return"
      - "stack-use-after-scope"
      - "double-free"
      - "double free"
    causes:
      - Two owners free one object
      - A pointer outlives a reallocation or its scope
    next_steps:
      - Read the stack that freed it, and decide who owns the object

  - id: buffer-overflow
    title: A buffer is overrun
    languages: [c]
    phrases:
      - "heap-buffer-overflow"
      - "stack-buffer-overflow"
      - "global-buffer-overflow"
      - "stack smashing detected"
      - "Invalid write of size"
      - "Invalid read of size"
    causes:
      - The size leaves out the terminator, or counts elements for bytes
      - A bound is off by one
    next_steps:
      - Compare the allocated size with the offset in the report

  - id: segfault
    title: An invalid address is used
    languages: [c, rust, python]
    phrases:
      - "SIGSEGV"
      - "SEGV"
      - "Segmentation fault"
      - "EXC_BAD_ACCESS"
    causes:
      - A pointer is null or was never set
      - Memory was corrupted earlier
    next_steps:
      - Build with -g -fsanitize=address,undefined and run again

  - id: leak
    title: Memory or handles leak
    phrases:
      - "detected memory leaks"
      - "definitely lost"
      - "Too many open files"
      - "EMFILE"
      - "MaxListenersExceededWarning"
    causes:
      - An early return or an error skips the release
    next_steps:
      - Pair each acquisition with its release on every path

  - id: missing-file
    title: A file is not there
    phrases:
      - "FileNotFoundError"
      - "FileNotFoundException"
      - "NoSuchFileException"
      - "ENOENT"
      - "No such file or directory"
    causes:
      - A relative path depends on the working folder
      - The file is ignored by git, or left out of the package
    next_steps:
      - Log the absolute path and the working folder

  - id: permission
    title: Access is refused
    phrases:
      - "PermissionError"
      - "EACCES"
      - "EPERM"
      - "Permission denied"
      - "AccessDeniedException"
      - "UnauthorizedAccessException"
    causes:
      - The process runs as another user
      - The mount is read-only, or the file is not executable
    next_steps:
      - Compare the process's user with the owner and mode of each folder in the path

  - id: connection
    title: A connection fails
    phrases:
      - "ECONNREFUSED"
      - "ECONNRESET"
      - "Connection refused"
      - "Connection reset"
      - "ENOTFOUND"
      - "UnknownHostException"
      - "Broken pipe"
    causes:
      - The service is not up yet
      - The host or port is wrong for this environment
    next_steps:
      - Log the address that is used, and try it from the same place

  - id: port-in-use
    title: A port is taken
    phrases:
      - "EADDRINUSE"
      - "Address already in use"
    causes:
      - An earlier server was not stopped
      - Parallel tests share a fixed port
    next_steps:
      - Find the listener, and let tests bind port 0

  - id: timeout
    title: Something takes too long
    phrases:
      - "TimeoutError"
      - "TimeoutException"
      - "ETIMEDOUT"
      - "timed out"
      - "deadline exceeded"
      - "Exceeded timeout"
    causes:
      - A callback or promise is never completed
      - A pool is exhausted, or the work grows faster than the input
    next_steps:
      - Take a stack dump during the wait before raising the limit

  - id: tls
    title: A certificate is not trusted
    phrases:
      - "CERTIFICATE_VERIFY_FAILED"
      - "SSLHandshakeException"
      - "PKIX path building failed"
      - "unknown authority"
      - "self-signed certificate"
      - "certificate has expired"
    causes:
      - The chain is incomplete, expired or signed by a private authority
    next_steps:
      - Print the served chain, and check the trust store and the clock

  - id: async
    title: Asynchronous work is not awaited
    phrases:
      - "was never awaited"
      - "UnhandledPromiseRejection"
      - "UnhandledPromiseRejectionWarning"
      - "Event loop is closed"
      - "event loop is already running"
      - "ERR_HTTP_HEADERS_SENT"
    causes:
      - An await or a return is missing
      - Work outlives the request or loop that began it
    next_steps:
      - Follow each asynchronous call on the path to whatever awaits it

  - id: disposed
    title: An object is used after its end
    phrases:
      - "ObjectDisposedException"
      - "called after dispose"
      - "operation on closed file"
      - "Stream closed"
      - "LazyInitializationException"
      - "unmounted component"
    causes:
      - A callback or lazy sequence runs after its owner has closed
    next_steps:
      - Log the order of the closing and the use

  - id: constraint
    title: A database constraint is broken
    phrases:
      - "IntegrityError"
      - "duplicate key"
      - "UNIQUE constraint failed"
      - "foreign key constraint"
      - "ConstraintViolationException"
      - "RecordNotUnique"
    causes:
      - A check and an insert race, or a retry repeats the write
      - Tests share rows
    next_steps:
      - Log the statement and its values, and look for the row that is already there

  - id: schema
    title: The database's schema is behind the code
    phrases:
      - "no such table"
      - "no such column"
      - "Unknown column"
      - "UndefinedTable"
      - "UndefinedColumn"
    causes:
      - A migration is missing or was not run
    next_steps:
      - Compare the applied migrations with those in the repository

  - id: render-loop
    title: A component renders without end, or unlike the server
    languages: [javascript]
    phrases:
      - "Too many re-renders"
      - "Maximum update depth exceeded"
      - "Hydration failed"
      - "Invalid hook call"
    causes:
      - State is set while rendering, or an effect depends on a new object each time
      - Rendering reads the clock or the browser
    next_steps:
      - Log what differs between two renders

  - id: assertion
    title: An assertion fails
    phrases:
      - "AssertionError"
      - "AssertionFailedError"
      - "assertion failed"
      - "assertion `left == right` failed"
      - "ComparisonFailure"
      - "Assertion `"
    causes:
      - The code under test changed its result
      - The test depends on order, time or shared state
    next_steps:
      - Run the test alone
      - Find the first step at which actual and expected part
