# From the records of a VCF to a column of DNA codes for each site.

cdef enum:
    MOST_ALLELES = 62  # so that a genotype's numbers fit in a byte, with one to spare
    ANY_BASE = 15
    NO_SUCH_ALLELE = 16

# What becomes of a record. `Snps.tally` counts them in this order, and then the sites.
cdef enum Fate:
    KEPT
    NOT_A_SNP
    FILTERED
    NO_GENOTYPES
    N_FATES


cdef struct Candidate:  # a record whose alleles each stand for one position
    bcf1_t* record
    uint8_t codes[MOST_ALLELES]
    bint is_snp  # if not, it counts only beside one that is, as when a * has been split off
    int8_t* genotypes  # (samples, ploidy)
    int ploidy


cdef struct Calls:  # of one sample, over the records of one position
    int copies[ANY_BASE + 1]  # of each ALT allele, by its code
    int n_copies
    uint8_t bases  # of those alleles
    int ploidy
    uint64_t uncalled  # a bit for each place in the genotype that is a dot in every record


@cython.final
cdef class Snps:
    """The sites of a file. Neighbouring records at one position make one site."""
    cdef Records records
    cdef void (*destroy)(bcf1_t*) noexcept  # as `records` may be gone before this object is
    cdef Py_ssize_t n_samples
    cdef Candidate[2] candidates
    cdef Candidate* ahead  # the next one; NULL at the end
    cdef bint has_begun
    cdef int64_t[N_FATES] fates
    cdef int64_t n_sites
    cdef uint8_t[256] encoding
    cdef uint8_t[::1] alleles  # scratch: the code of each allele of each sample
    cdef uint8_t[::1] calls  # scratch: a Calls for each sample

    def __cinit__(self, Records records not None, bytes encoding not None):
        """`encoding` gives the code of each letter, or 0."""
        require(records.header != NULL and len(encoding) == 256, "bad arguments")
        self.records, self.n_samples = records, records.header.n[BCF_DT_SAMPLE]
        require(self.n_samples > 0, "there are no samples")
        memcpy(self.encoding, <const char*>encoding, 256)
        self.alleles = np.empty(1, np.uint8)
        self.calls = np.empty(self.n_samples * sizeof(Calls), np.uint8)
        self.destroy = records.htslib.bcf_destroy
        for place in range(2):
            self.candidates[place].record = records.htslib.bcf_init()
            if not self.candidates[place].record:
                raise MemoryError()

    def __dealloc__(self):
        for place in range(2):
            if self.candidates[place].record:
                self.destroy(self.candidates[place].record)

    @property
    def tally(self):
        return (*[self.fates[fate] for fate in range(<int>N_FATES)], self.n_sites)

    def read(self, Py_ssize_t most):
        """The next sites: their contigs, POS, codes of REF, and codes as (sites, samples)."""
        cdef int32_t[::1] contigs = np.empty(most, np.int32)
        cdef int64_t[::1] positions = np.empty(most, np.int64)
        cdef uint8_t[::1] refs = np.empty(most, np.uint8)
        cdef uint8_t[:, ::1] columns = np.empty((most, self.n_samples), np.uint8)
        cdef Py_ssize_t site = 0
        cdef Candidate* first
        if not self.has_begun:
            self.has_begun = True
            self.advance(&self.candidates[0])
        while site < most and self.ahead:
            first = self.ahead
            self.advance(&self.candidates[first == &self.candidates[0]])
            if self.next_site(first, &columns[site, 0]):
                contigs[site], positions[site] = first.record.rid, first.record.pos + 1
                refs[site] = first.codes[0]
                site += 1
        self.n_sites += site
        return contigs.base[:site], positions.base[:site], refs.base[:site], columns.base[:site]

    cdef int advance(self, Candidate* free) except -1:
        """Read the next candidate into `free`, and count the records on the way."""
        cdef Fate fate
        cdef int64_t n_passed = 0
        self.ahead = NULL
        while self.records.read(free.record):
            fate = self.examine(free)
            if fate == KEPT:
                self.ahead = free
                break
            self.fates[<int>fate] += 1
            n_passed += 1
            if not n_passed % 4096:
                check_signals()
        return 0

    cdef Fate examine(self, Candidate* candidate) except *:
        cdef bcf1_t* record = candidate.record
        cdef int allele
        cdef uint8_t code
        if self.records.htslib.bcf_unpack(record, BCF_UN_STR_AND_FLT):
            raise MemoryError()
        if not 2 <= count_alleles(record) <= MOST_ALLELES:
            return NOT_A_SNP
        candidate.is_snp = False
        for allele in range(count_alleles(record)):
            code = candidate.codes[allele] = self.code_of(record.allele[allele], allele == 0)
            if not code:
                return NOT_A_SNP
            candidate.is_snp |= count_bits(code) == 1 and code != candidate.codes[0]
        if record.n_flt > 1 or (record.n_flt == 1 and record.flt[0] != BCF_PASS):
            return FILTERED if candidate.is_snp else NOT_A_SNP
        cdef bcf_fmt_t* field = self.records.htslib.bcf_get_fmt(self.records.header, record, b"GT")
        if not (field != NULL and count_samples(record) > 0 and field.n > 0
                and BCF_BT_INT8 <= field.type <= BCF_BT_INT32):
            return NO_GENOTYPES if candidate.is_snp else NOT_A_SNP
        if field.type != BCF_BT_INT8:
            narrow_genotypes(field.p, self.n_samples * field.n, field.type)
        candidate.genotypes, candidate.ploidy = <int8_t*>field.p, field.n
        return KEPT

    cdef uint8_t code_of(self, const char* allele, bint is_ref) noexcept:
        """0 for an allele that is not one position's."""
        cdef uint8_t code = self.encoding[<uint8_t>allele[0]]
        if 0 < code <= ANY_BASE and not allele[1]:
            return code
        if is_ref or (strcmp(allele, b"*") and strcmp(allele, b"<*>")
                      and strcmp(allele, b"<NON_REF>")):
            return 0
        return ANY_BASE

    cdef bint next_site(self, Candidate* first, uint8_t* column) except -1:
        """Use up the candidates at the position of `first`. Return whether they make a site."""
        cdef bint is_snp = first.is_snp
        cdef int n_records = 1
        cdef Calls* calls = <Calls*>&self.calls[0]
        cdef Py_ssize_t sample
        if self.goes_on(first):
            memset(calls, 0, self.n_samples * sizeof(Calls))
            self.add_calls(first, calls)
            while self.goes_on(first):
                self.add_calls(self.ahead, calls)
                is_snp, n_records = is_snp or self.ahead.is_snp, n_records + 1
                self.advance(self.ahead)
            for sample in range(self.n_samples):
                column[sample] = joined_code(&calls[sample], first.codes[0])
        elif is_snp:
            join_alleles(self.decode(first), self.n_samples, first.ploidy, column)
        self.fates[<int>(KEPT if is_snp else NOT_A_SNP)] += n_records
        return is_snp

    cdef bint goes_on(self, Candidate* first) except -1:
        cdef Candidate* ahead = self.ahead
        if not ahead or ahead.record.pos != first.record.pos or (
                ahead.record.rid != first.record.rid):
            return False
        if ahead.codes[0] != first.codes[0]:
            raise InputError(
                f"The records at {self.place(first)} differ in REF. Correct them, or keep one "
                "with bcftools norm -d all.")
        return True

    cdef const uint8_t* decode(self, Candidate* candidate) except NULL:
        """The code of each allele of each sample, and 0 for padding."""
        cdef Py_ssize_t size = self.n_samples * candidate.ploidy, place
        if self.alleles.shape[0] < size:
            self.alleles = np.empty(size, np.uint8)
        cdef uint8_t* codes = &self.alleles[0]
        cdef const int8_t* genotypes = candidate.genotypes
        cdef uint8_t code, stored, seen = 0
        # A pass for each allele runs on vectors, and is several times as fast as a look-up.
        for place in range(size):
            code = ANY_BASE if is_dot(genotypes[place]) else NO_SUCH_ALLELE
            codes[place] = 0 if genotypes[place] == GT_PADDING else code
        for allele in range(count_alleles(candidate.record)):
            code, stored = candidate.codes[allele], 2 * (allele + 1) + 1
            for place in range(size):
                codes[place] = code if <uint8_t>(genotypes[place] | 1) == stored else codes[place]
        for place in range(size):
            seen |= codes[place]
        if seen & NO_SUCH_ALLELE:
            raise InputError(
                f"A genotype at {self.place(candidate)} has an allele that ALT does not list. "
                "Correct or remove that record.")
        return codes

    cdef int add_calls(self, Candidate* candidate, Calls* calls) except -1:
        cdef const uint8_t* codes = self.decode(candidate)
        cdef Py_ssize_t sample
        cdef int ploidy = candidate.ploidy
        for sample in range(self.n_samples):
            add_genotype(
                calls + sample, candidate.genotypes + sample * ploidy, codes + sample * ploidy,
                ploidy)
        return 0

    cdef str place(self, Candidate* candidate):
        return f"{self.records.contigs[candidate.record.rid]}:{candidate.record.pos + 1}"


cdef inline bint is_dot(int8_t stored) noexcept:
    return (<uint8_t>stored < 2) | (stored == GT_ABSENT)


cdef inline uint64_t places_from(int place) noexcept:
    return <uint64_t>-1 << place if place < 64 else 0


cdef void narrow_genotypes(uint8_t* values, Py_ssize_t size, int kind) noexcept:
    """To a byte each, in place. Every width marks absence and padding by its two least values."""
    cdef int width = 2 if kind == BCF_BT_INT16 else 4
    cdef int32_t value
    cdef Py_ssize_t place
    for place in range(size):
        value = 0
        memcpy(&value, values + place * width, width)  # BCF is little-endian, as our machines are
        if <uint32_t>value >> 1 == 1u << 8 * width - 2:
            values[place] = <uint8_t>(GT_ABSENT + (value & 1))
        else:
            values[place] = min(<uint32_t>value, 127u)


cdef inline void join_alleles(
    const uint8_t* codes, Py_ssize_t n_samples, int ploidy, uint8_t* column
) noexcept:
    """A sample's code is the union of its alleles', so one dot makes it missing."""
    cdef Py_ssize_t sample
    cdef int place
    if ploidy == 2:  # a constant stride runs on vectors
        for sample in range(n_samples):
            column[sample] = codes[2 * sample] | codes[2 * sample + 1]
    else:
        memset(column, 0, n_samples)
        for place in range(ploidy):
            for sample in range(n_samples):
                column[sample] |= codes[sample * ploidy + place]
    for sample in range(n_samples):
        column[sample] = column[sample] if column[sample] else ANY_BASE


cdef inline void add_genotype(
    Calls* calls, const int8_t* genotype, const uint8_t* codes, int most
) noexcept:
    cdef int place = 0, earlier, copies
    cdef uint64_t uncalled = 0
    while place < most and codes[place]:
        if is_dot(genotype[place]):
            uncalled |= <uint64_t>1 << place % 64
        elif genotype[place] >> 1 > 1:
            copies = 1
            for earlier in range(place):
                copies += codes[earlier] == codes[place] and genotype[earlier] >> 1 > 1
            if copies > calls.copies[codes[place]]:  # so a repeated record changes nothing
                calls.copies[codes[place]] = copies
                calls.n_copies += 1
                calls.bases |= codes[place]
        place += 1
    # A place that only some records have is called or not as those say.
    calls.uncalled = (uncalled | places_from(place)) & (calls.uncalled | places_from(calls.ploidy))
    calls.ploidy = max(calls.ploidy, place)


cdef inline uint8_t joined_code(const Calls* calls, uint8_t ref) noexcept:
    """A split record writes 0 or a dot for the other records' alleles. So a sample has REF only
    if the ALT alleles of all the records leave room for it."""
    if calls.n_copies < calls.ploidy and not calls.uncalled & ~places_from(calls.ploidy):
        return calls.bases | ref
    return calls.bases if 0 < calls.n_copies == calls.ploidy else ANY_BASE
