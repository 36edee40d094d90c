package fleet

const TryTimeout = tryTimeout
