// Package fleet owns what a fleet keeps in NATS, and the [Client] that reads and
// writes it. Below it, worker runs the jobs and embedded is a server in this
// process. A client links neither.
//
// JetStream is the queue, the journal and the artifact store. Its
// acknowledgements do not fence, so a [Message] alone gives a worker no rights:
// the job's record names one owner, who holds a [Claim], and every write to it is
// a compare-and-swap. Only the outcome that the record holds is ever published.
package fleet

// format is the version of every stream and record that this package stores.
const format = 1
