# Compiles a tree and a pattern table into the list of operations that the engine runs.

cdef enum:
    SAFE_TIPS = 7  # a message from so few cannot underflow, nor can the product of two such
    MOST_WAITING = 34  # subtrees that wait for their sibling: the larger child always goes first


@cython.final
cdef class CompiledTree:
    """`parents` has an entry for every node but the root: tips first, children before parents.

    Tip i has row i of `codes`, of which only the bits below `n_codes` count. Without `rescales`,
    a likelihood that is too small for a double becomes 0.
    """

    cdef Program program
    cdef int32_t[::1] parents, order
    cdef int32_t[:, ::1] nodes
    cdef int32_t[:, ::1] slots
    cdef const uint8_t[:, ::1] codes
    cdef Py_ssize_t n_codes

    def __cinit__(
        self, parents, const uint8_t[:, ::1] codes not None, Py_ssize_t n_codes,
        bint rescales=True,
    ):
        cdef Py_ssize_t n_taxa = codes.shape[0], n_patterns = codes.shape[1]
        require(2 <= n_codes <= 256 and not n_codes & (n_codes - 1), "bad number of codes")
        require(n_taxa >= 2 and n_patterns >= 1, "a tree needs two tips and a pattern")
        require(2 * n_taxa * n_patterns < INT32_MAX, "too many taxa times patterns")
        self.parents = np.array(parents, np.int32)
        require(self.parents.shape[0] >= n_taxa, "a tip has no parent")
        self.nodes = np.empty((2 * n_taxa - 1, sizeof(Node) // sizeof(int32_t)), np.int32)
        self.codes, self.n_codes = codes, n_codes
        self.program = Program(
            n_taxa=n_taxa, n_branches=self.parents.shape[0], n_nodes=2 * n_taxa - 1, n_slots=0,
            n_patterns=n_patterns, n_buffers=0, buffer_slots=0, nodes=<Node*>&self.nodes[0, 0],
            slots=NULL, order=NULL, may_underflow=rescales and n_taxa > 2 * SAFE_TIPS + 1)
        self.list_nodes(self.binary_tree())
        self.share_slots(codes)
        self.assign_buffers()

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
            nodes[index] = Node(
                left=-1, right=-1, branch=subtree[2], first=0, end=0, buffer=0,
                may_underflow=self.program.may_underflow and subtree[0] > SAFE_TIPS)
            if subtree[3] is not None:
                nodes[index].right = index - 1
                nodes[index].left = index - 2 * subtree[4][0]
                waiting += subtree[3:]

    cdef share_slots(self, const uint8_t[:, ::1] codes):
        cdef Node* nodes = <Node*>self.program.nodes
        cdef Py_ssize_t n_patterns = self.program.n_patterns, root = self.program.n_nodes - 1
        cdef Py_ssize_t index, pattern, slot, depth = 0, n_slots = 0, capacity
        cdef Numbering numbering = Numbering()
        # For each subtree that waits: the slot of each pattern.
        cdef int32_t[:, ::1] waiting = np.empty((MOST_WAITING, n_patterns), np.int32)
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
                numbering.restart(self.n_codes)
                for pattern in range(n_patterns):
                    waiting[depth, pattern] = n_slots + numbering.number(
                        codes[node.branch, pattern] & (self.n_codes - 1), 0)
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

    cdef assign_buffers(self):
        """On the way down, a node's outsides are needed from its parent's turn to its own."""
        cdef Node* nodes = <Node*>self.program.nodes
        cdef Py_ssize_t root = self.program.n_nodes - 1, index, child, n_free = 0
        cdef int32_t[MOST_WAITING + 2] free
        for index in range(root, -1, -1):
            if nodes[index].left >= 0:
                for child in (nodes[index].left, nodes[index].right):
                    if not n_free:
                        free[0], n_free = self.program.n_buffers, 1
                        self.program.n_buffers += 1
                    n_free -= 1
                    nodes[child].buffer = free[n_free]
            if index < root:
                free[n_free], n_free = nodes[index].buffer, n_free + 1
                self.program.buffer_slots = max(
                    self.program.buffer_slots, nodes[index].end - nodes[index].first)
