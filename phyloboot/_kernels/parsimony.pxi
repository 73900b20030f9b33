# Starting trees: taxa are added in a given order, each where it needs the fewest changes (Fitch).
# Sites are bits, so a set of states for 64 sites is four words.

cdef inline void fitch(
    const uint64_t* one, const uint64_t* other, uint64_t* out, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t word, base
    cdef uint64_t apart
    for word in range(n_words):
        apart = ~shared(one + 4 * word, other + 4 * word)
        for base in range(4 * word, 4 * word + 4):
            out[base] = (one[base] & other[base]) | (apart & (one[base] | other[base]))


cdef inline uint64_t shared(const uint64_t* one, const uint64_t* other) noexcept nogil:
    return (one[0] & other[0]) | (one[1] & other[1]) | (one[2] & other[2]) | (one[3] & other[3])


cdef inline Py_ssize_t count_changes(
    const uint64_t* one, const uint64_t* other, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t word, count = 0
    for word in range(n_words):
        count += count_bits(~shared(one + 4 * word, other + 4 * word))
    return count


def add_stepwise(bit_generator, const uint8_t[:, ::1] states not None):
    """A tree for these sites, with taxa in a random order and ties settled at random.

    Returns each node's parent, tips first and -1 for one inner node, and the changes above each.
    """
    cdef Py_ssize_t n_taxa = states.shape[0], n_nodes = 2 * n_taxa - 2
    cdef Py_ssize_t n_words = states.shape[1] // 64 + 1, tip, site, base, node, step, place, count
    require(n_taxa >= 3, "a tree needs three taxa")
    cdef Py_ssize_t[::1] order = np.random.Generator(bit_generator).permutation(n_taxa)
    cdef Random random = seeded(generator_of(bit_generator))
    # What lies below each node, and what lies above it. The first taxon is the root meanwhile.
    cdef uint64_t[:, ::1] below = np.full((n_nodes + 1, 4 * n_words), ~np.uint64(0))
    cdef uint64_t[:, ::1] above = np.empty((n_nodes, 4 * n_words), np.uint64)
    cdef Py_ssize_t[::1] parents = np.empty(n_nodes, np.intp), walk = np.empty(n_nodes, np.intp)
    cdef Py_ssize_t[:, ::1] children = np.empty((n_nodes, 2), np.intp)
    cdef double[::1] changes = np.zeros(n_nodes)
    cdef Py_ssize_t top = order[1], best = 0, fewest, n_tied = 0, n_walked, joint
    with nogil:
        for tip in range(n_taxa):
            for site in range(states.shape[1]):
                for base in range(4):
                    below[tip, site // 64 * 4 + base] ^= (
                        <uint64_t>(~states[tip, site] >> base & 1) << site % 64)
        parents[top] = order[0]
        for step in range(2, n_taxa + 1):
            walk[0], n_walked, place, fewest = top, 1, 0, INT32_MAX
            memcpy(&above[top, 0], &below[order[0], 0], 32 * n_words)
            while place < n_walked:
                node, place = walk[place], place + 1
                if node >= n_taxa:
                    for base in range(2):
                        walk[n_walked + base] = children[node, base]
                        fitch(
                            &above[node, 0], &below[children[node, 1 - base], 0],
                            &above[children[node, base], 0], n_words)
                    n_walked += 2
                if step == n_taxa:
                    changes[node] = count_changes(&above[node, 0], &below[node, 0], n_words)
                    continue
                fitch(&above[node, 0], &below[node, 0], &below[n_nodes, 0], n_words)
                count = count_changes(&below[n_nodes, 0], &below[order[step], 0], n_words)
                if count <= fewest:
                    n_tied, fewest = n_tied + 1 if count == fewest else 1, count
                    best = node if (next_bits(&random) >> 32) * n_tied >> 32 == 0 else best
            if step == n_taxa:
                break
            joint = n_taxa + step - 2
            children[joint, 0], children[joint, 1] = best, order[step]
            parents[joint] = parents[best]
            if best == top:
                top = joint
            else:
                children[parents[best], <int>(children[parents[best], 1] == best)] = joint
            parents[best] = parents[order[step]] = node = joint
            while node >= n_taxa:
                fitch(
                    &below[children[node, 0], 0], &below[children[node, 1], 0],
                    &below[node, 0], n_words)
                node = parents[node]
            if step % 64 == 0:
                poll()
    parents[order[0]], changes[order[0]], parents[top] = top, changes[top], -1
    return parents.base, changes.base
