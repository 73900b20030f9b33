# Site patterns of data that come a column at a time, and may be too many to hold.

from cpython.bytearray cimport PyByteArray_Resize

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) nogil

cdef enum:
    COLUMNS_PER_BLOCK = 256  # so many stay in the cache while they are transposed


@cython.final
cdef class ColumnTable:
    """Numbers distinct columns of DNA in order of first appearance, as they stream in.

    A column is held in `size` bytes, with its second half in the high four bits of its first.
    """
    cdef Py_ssize_t n_rows, size
    cdef readonly Py_ssize_t count
    cdef bytearray columns  # one after another. It grows without being copied, as a rule
    # Open addressing: the top half of a column's hash, then its number plus 1; or 0.
    cdef uint64_t[::1] places

    def __cinit__(self, Py_ssize_t n_rows):
        require(n_rows > 0, "there are no rows")
        self.n_rows, self.size = n_rows, (n_rows + 1) // 2
        self.columns, self.places = bytearray(), np.zeros(1, np.uint64)

    def add(self, const uint8_t[:, ::1] columns not None):
        """The number of each of `columns`, (columns, rows)."""
        cdef Py_ssize_t size = self.size, n_new = columns.shape[0], new
        require(columns.shape[1] == self.n_rows, "the columns have another length")
        require(self.count + n_new < INT32_MAX, "there are too many columns")
        self.make_room(self.count + n_new)
        cdef uint8_t* known = self.columns
        cdef uint64_t mask = self.places.shape[0] - 1, place, entry
        cdef int32_t[::1] numbers = np.empty(n_new, np.int32)
        cdef uint32_t[::1] hashes = np.empty(n_new, np.uint32)
        cdef uint8_t[:, ::1] packed = np.empty((n_new, size), np.uint8)
        for new in range(n_new):
            pack_column(&columns[new, 0], self.n_rows, &packed[new, 0])
            hashes[new] = hash_bytes(&packed[new, 0], size)
            prefetch(&self.places[hashes[new] & mask])
        for new in range(n_new):
            place = hashes[new] & mask
            while True:
                if not self.places[place]:
                    memcpy(known + self.count * size, &packed[new, 0], size)
                    self.count += 1
                    self.places[place] = <uint64_t>hashes[new] << 32 | self.count
                entry = self.places[place]
                numbers[new] = <uint32_t>entry - 1
                if entry >> 32 == hashes[new] and not memcmp(
                        known + numbers[new] * size, &packed[new, 0], size):
                    break
                place = (place + 1) & mask
        return numbers.base

    cdef int make_room(self, Py_ssize_t capacity) except -1:
        if len(self.columns) < capacity * self.size:
            PyByteArray_Resize(self.columns, capacity * self.size)
        if self.places.shape[0] >= 2 * capacity:
            return 0
        cdef uint64_t[::1] old = self.places
        self.places = np.zeros(1 << int(2 * capacity).bit_length(), np.uint64)
        cdef uint64_t mask = self.places.shape[0] - 1, place
        for entry in old:
            if entry:
                place = entry >> 32 & mask
                while self.places[place]:
                    place = (place + 1) & mask
                self.places[place] = entry
        return 0

    def states(self):
        """The distinct columns, (rows, columns)."""
        cdef Py_ssize_t n_rows = self.n_rows, size = self.size, start, row, column, width
        cdef uint8_t[:, ::1] states = np.empty((n_rows, self.count), np.uint8)
        cdef const uint8_t* known = self.columns
        cdef const uint8_t* source
        cdef uint8_t* target
        cdef uint8_t[COLUMNS_PER_BLOCK] pairs
        for start in range(0, self.count, <Py_ssize_t>COLUMNS_PER_BLOCK):
            width = min(self.count - start, <Py_ssize_t>COLUMNS_PER_BLOCK)
            for row in range(size):
                source = known + start * size + row
                for column in range(width):
                    pairs[column] = source[column * size]
                target = &states[row, start]
                for column in range(width):
                    target[column] = pairs[column] & 15
                if size + row < n_rows:
                    target = &states[size + row, start]
                    for column in range(width):
                        target[column] = pairs[column] >> 4
        return states.base


cdef inline void pack_column(const uint8_t* codes, Py_ssize_t n_rows, uint8_t* packed) noexcept:
    cdef Py_ssize_t size = (n_rows + 1) // 2, row
    packed[size - 1] = codes[size - 1] & 15
    for row in range(n_rows // 2):
        packed[row] = codes[row] & 15 | codes[size + row] << 4


cdef inline uint32_t hash_bytes(const uint8_t* data, Py_ssize_t size) noexcept:
    cdef uint64_t mixed = 0, word
    cdef Py_ssize_t place
    for place in range(size // 8):
        memcpy(&word, data + 8 * place, 8)
        mixed = (mixed ^ mixed >> 29 ^ word) * <uint64_t>0x9E3779B97F4A7C15ULL
    word = 0
    memcpy(&word, data + size - size % 8, size % 8)
    mixed = (mixed ^ mixed >> 29 ^ word) * <uint64_t>0x9E3779B97F4A7C15ULL
    return ((mixed ^ mixed >> 29) * <uint64_t>0x9E3779B97F4A7C15ULL) >> 32
