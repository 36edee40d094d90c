// Package fleet owns everything that touches NATS: the embedded [Server], the
// [Client] that submits and inspects jobs, and the [Worker] that runs them.
//
// JetStream is the queue, the journal and the artifact store. Its
// acknowledgements do not fence, so a delivery alone gives a worker no rights:
// the job's record names one owner, and every write to it is a compare-and-swap.
// A delivery goes through these steps, and may die between any two of them:
//
//	claim the record → run → store artifacts → write the outcome → publish it → acknowledge
//
// Only the outcome that the record holds is ever published.
package fleet

// format is the version of every stream and record that this package stores.
const format = 1
