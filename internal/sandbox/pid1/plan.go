// Package pid1 is the first process of a sandbox: it builds the file system,
// starts the command, and takes every other process with it when it exits.
//
// It runs from init, in a copy of the calling program started under Name. Go
// initialises a package as soon as its imports are ready, so this one imports
// little: that puts it ahead of the costly packages in the same binary.
package pid1

// Name is the argv[0] that turns a program into a sandbox's first process.
const Name = "code-runner-sandbox"

// Ready is the whole reply when the command is about to start. With it come
// descriptors for /proc, the in-memory scratch space, each of Plan.Ports, and any Plan.Tripwire.
// Any other reply says why the sandbox could not be built.
const Ready = "\x00"

// Base is the part of a sandbox that can be built before its command is known.
// The first process reads it from descriptor 3, and later a Plan. They travel as gob,
// which unlike JSON keeps paths and scripts that are not UTF-8.
type Base struct {
	// Stage is an empty host folder. Inside the new mount namespace it holds
	// the in-memory scratch space, of StageBytes.
	Stage      string
	StageBytes int64
	Steps      []Step

	Loopback bool
	MaxPID   int // zero sets no limit
}

// Plan is the rest of a sandbox, and its command.
type Plan struct {
	Steps []Step
	Ports []int

	// Tripwire is a file to take a lease on before the command starts.
	Tripwire string

	// Kernel limits; zero sets none.
	MaxFileBytes int64
	MaxTasks     int

	Args, Env []string
	Dir       string
}

// Step puts one thing at Target, a path inside the sandbox.
type Step struct {
	Kind   Kind
	Target string
	Source string

	// The layers of an Overlay, top first. Upper and Work are made if absent.
	// If overlay refuses them, Source, when set, is shown read-only instead.
	Lower       []string
	Upper, Work string

	// Optional steps show host paths, which may have gone since they were found.
	Optional bool
}

// Kind says what a Step makes.
type Kind string

// The kinds of Step.
const (
	ReadOnly  Kind = "read-only path"  // the host path Source
	Writable  Kind = "writable folder" // the host folder Source, made if absent
	Device    Kind = "device"          // the host device Source
	Link      Kind = "link"            // a symbolic link to Source
	File      Kind = "file"            // a file whose text is Source
	Mask      Kind = "mask"            // emptiness, over whatever is there
	Overlay   Kind = "overlay"
	Terminals Kind = "devpts"
)
