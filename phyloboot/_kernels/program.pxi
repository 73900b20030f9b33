# Compiles a tree and a pattern table into the list of operations that the engine runs.

cdef enum:
    TIPS_PER_RESCALING = 8  # a message covers under twice as many, so it cannot underflow


@cython.final
cdef class CompiledTree:
    """`parents` has an entry for every node but the root: tips first, children before parents.

    Tip i has row i of `states`.
    """

    cdef Program program
    cdef int32_t[::1] parents, order
    cdef int32_t[:, ::1] nodes
    cdef int32_t[:, ::1] slots
    cdef uint8_t[::1] shared_states

    def __cinit__(self, parents, const uint8_t[:, ::1] states not None, bint clock):
        cdef Py_ssize_t n_taxa = states.shape[0], n_patterns = states.shape[1], tip, pattern
        require(n_taxa >= 2 and n_patterns >= 1, "a tree needs two tips and a pattern")
        require(2 * n_taxa * n_patterns < INT32_MAX, "too many taxa times patterns")
        self.parents = np.array(parents, np.int32)
        require(self.parents.shape[0] >= n_taxa, "a tip has no parent")
        self.nodes = np.empty((2 * n_taxa - 1, sizeof(Node) // sizeof(int32_t)), np.int32)
        self.shared_states = np.empty(n_patterns, np.uint8)
        memset(&self.shared_states[0], 15, n_patterns)
        for tip in range(n_taxa):
            for pattern in range(n_patterns):
                self.shared_states[pattern] &= states[tip, pattern]
        self.program = Program(
            n_taxa=n_taxa, n_branches=self.parents.shape[0], n_nodes=2 * n_taxa - 1, n_slots=0,
            n_patterns=n_patterns, parents=&self.parents[0], nodes=<Node*>&self.nodes[0, 0],
            slots=NULL, order=NULL, shared_states=&self.shared_states[0], clock=clock,
            rescaled=False)
        self.list_nodes(self.binary_tree())
        self.share_slots(states)

    cdef tuple binary_tree(self):
        """Nested (number of tips, a tip, branch, left, right). Polytomies join smallest first."""
        cdef Py_ssize_t n_taxa = self.program.n_taxa, root = self.program.n_branches, node
        cdef list children = [[] for node in range(root + 1)]
        cdef list below
        cdef tuple subtree = None, small, large
        for node in range(root + 1):
            below = children[node]
            if node < n_taxa:
                subtree = (1, node, node, None, None)
            else:
                require(len(below) >= 2, "an inner node needs two children")
                heapify(below)
                while len(below) > 1:
                    small, large = heappop(below), heappop(below)
                    subtree = (
                        small[0] + large[0], small[1], -1 if below or node == root else node,
                        large, small)
                    heappush(below, subtree)
            if node < root:
                require(max(node + 1, n_taxa) <= self.parents[node] <= root, "bad parent")
                children[self.parents[node]].append(subtree)
        return subtree

    cdef list_nodes(self, tuple root):
        """Depth first and larger child first, so that few messages wait for their sibling."""
        cdef Node* nodes = <Node*>self.program.nodes
        cdef Py_ssize_t index = self.program.n_nodes
        cdef list waiting = [root]
        cdef tuple subtree
        while waiting:
            subtree = waiting.pop()
            index -= 1
            nodes[index] = Node(left=-1, right=-1, branch=subtree[2], first=0, end=0, rescale=0)
            if subtree[3] is not None:
                nodes[index].right = index - 1
                nodes[index].left = index - 2 * subtree[4][0]
                waiting += subtree[3:]

    cdef share_slots(self, const uint8_t[:, ::1] states):
        cdef Node* nodes = <Node*>self.program.nodes
        cdef Py_ssize_t n_patterns = self.program.n_patterns, root = self.program.n_nodes - 1
        cdef Py_ssize_t index, pattern, slot, depth = 0, n_slots = 0, capacity
        cdef Numbering numbering = Numbering()
        # For each subtree that waits: the slot of each pattern, and its tips since a rescaling.
        cdef int32_t[:, ::1] waiting = np.empty((34, n_patterns), np.int32)
        cdef int[34] unscaled
        cdef int32_t* left
        cdef int32_t* right
        cdef Node* node
        slots = np.empty((4 * n_patterns + 256, 2), np.int32)
        self.slots = slots
        for index in range(root + 1):
            node = nodes + index
            node.first = n_slots
            if n_slots + n_patterns > self.slots.shape[0]:
                self.slots = slots = np.concatenate((slots, slots))
            if node.left < 0:
                numbering.restart(N_STATE_SETS)
                for pattern in range(n_patterns):
                    waiting[depth, pattern] = n_slots + numbering.number(
                        states[node.branch, pattern] & 15, 0)
                unscaled[depth] = 1
                depth += 1
            else:
                depth -= 1
                left, right = &waiting[depth - 1, 0], &waiting[depth, 0]
                if index == root:
                    break
                capacity = <Py_ssize_t>(nodes[node.left].end - nodes[node.left].first) * (
                    nodes[node.right].end - nodes[node.right].first)
                numbering.restart(min(capacity, n_patterns))
                for pattern in range(n_patterns):
                    left[pattern] = n_slots + numbering.number(left[pattern], right[pattern])
                unscaled[depth - 1] += unscaled[depth]
                if unscaled[depth - 1] >= TIPS_PER_RESCALING and self.program.n_taxa > 15:
                    node.rescale = self.program.rescaled = unscaled[depth - 1] = 1
            for slot in range(numbering.count):
                self.slots[n_slots + slot, 0] = numbering.keys[slot] >> 32
                self.slots[n_slots + slot, 1] = <uint32_t>numbering.keys[slot]
            node.end = n_slots = n_slots + numbering.count
        for pattern in range(n_patterns):
            self.slots[n_slots + pattern, 0] = waiting[0, pattern]
            self.slots[n_slots + pattern, 1] = waiting[1, pattern]
        nodes[root].end = self.program.n_slots = n_slots + n_patterns
        self.program.slots = <Slot*>&self.slots[0, 0]
        self.order = waiting.base[1].argsort(kind="stable").astype(np.int32)
        self.program.order = &self.order[0]
