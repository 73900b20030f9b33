# The records of a VCF or BCF, parsed by the htslib inside pysam.
#
# Python's wrappers take several times as long to hand over a record's genotypes as htslib takes
# to read them, so its C functions are called directly. They are looked up when a file is opened,
# so that neither the build nor any other run needs pysam. htslib is given bytes, never a path.

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.errno cimport EIO, ESPIPE, errno
from libc.stdint cimport int8_t
from libc.string cimport memcmp, strcmp
from posix.types cimport off_t

# The leading fields of htslib's structs (vcf.h, hfile.h), as they are from its version 1.10.
# pyproject.toml allows only those versions of pysam that they have been tested with.

cdef struct kstring_t:
    size_t length, room
    char* text


cdef struct bcf1_t:
    int64_t pos, rlen
    int32_t rid
    float qual
    uint32_t infos_and_alleles, formats_and_samples  # their numbers, as bit fields
    kstring_t shared, indiv
    int[6] allocated
    int n_flt
    int* flt
    char* id
    char* als
    char** allele


cdef inline int count_alleles(const bcf1_t* record) noexcept:
    return record.infos_and_alleles >> 16


cdef inline int count_samples(const bcf1_t* record) noexcept:
    return record.formats_and_samples >> 8


cdef struct bcf_fmt_t:
    int id, n, size, type
    uint8_t* p


cdef struct bcf_idpair_t:
    const char* key
    const uint64_t* info


cdef struct bcf_hdr_t:
    int32_t n[3]
    bcf_idpair_t* id[3]


cdef struct hFILE:
    char* buffer[4]
    const void* backend
    char[128] rest  # room for its other fields
    void* owner  # ours: the object that it reads for


cdef enum:
    BCF_DT_CTG = 1
    BCF_DT_SAMPLE = 2
    BCF_BT_INT8 = 1
    BCF_BT_INT16 = 2
    BCF_BT_INT32 = 3
    BCF_UN_STR_AND_FLT = 3
    BCF_PASS = 0
    # Allele a of a genotype is stored as 2 (a + 1), plus 1 if phased; a dot counts as allele -1.
    GT_ABSENT = -128
    GT_PADDING = -127  # after the alleles of a sample of lower ploidy
    FIXED_COLUMNS = 9

cdef struct Htslib:
    hFILE* (*hfile_init)(size_t, const char*, size_t) noexcept
    void (*hclose_abruptly)(hFILE*) noexcept
    void* (*hts_hopen)(hFILE*, const char*, const char*) noexcept
    int (*hts_close)(void*) noexcept
    bcf_hdr_t* (*bcf_hdr_init)(const char*) noexcept
    int (*bcf_hdr_parse)(bcf_hdr_t*, char*) noexcept
    bcf_hdr_t* (*bcf_hdr_read)(void*) noexcept
    void (*bcf_hdr_destroy)(bcf_hdr_t*) noexcept
    bcf1_t* (*bcf_init)() noexcept
    void (*bcf_destroy)(bcf1_t*) noexcept
    int (*bcf_read)(void*, bcf_hdr_t*, bcf1_t*) noexcept
    int (*vcf_parse)(kstring_t*, bcf_hdr_t*, bcf1_t*) noexcept
    int (*bcf_unpack)(bcf1_t*, int) noexcept
    bcf_fmt_t* (*bcf_get_fmt)(bcf_hdr_t*, bcf1_t*, const char*) noexcept

HTSLIB_FUNCTIONS = (  # in the order above
    "hfile_init hclose_abruptly hts_hopen hts_close bcf_hdr_init bcf_hdr_parse bcf_hdr_read "
    "bcf_hdr_destroy bcf_init bcf_destroy bcf_read vcf_parse bcf_unpack bcf_get_fmt"
)


cdef class Records:
    """What VCF and BCF have in common. A record's `rid` indexes `contigs`."""
    cdef Htslib htslib
    cdef bcf_hdr_t* header
    cdef readonly list contigs
    cdef int64_t count  # of the lines, or the records of a BCF, so far

    def __cinit__(self, *arguments):
        import ctypes

        from pysam import libchtslib

        library = ctypes.CDLL(libchtslib.__file__)
        for place, name in enumerate(HTSLIB_FUNCTIONS.split()):
            (<size_t*>&self.htslib)[place] = ctypes.cast(library[name], ctypes.c_void_p).value
        self.contigs = []

    def __dealloc__(self):
        if self.header:
            self.htslib.bcf_hdr_destroy(self.header)

    cdef bint read(self, bcf1_t* record) except -1:
        """False at the end of the file."""
        return False


@cython.final
cdef class VcfRecords(Records):
    """From the lines that follow a header of `n_lines`.

    htslib is shown a header of our own, in which all fields but GT are text, so that none is
    converted in vain. All records seem to it to lie on one contig, since it would go through all
    contigs again for each one that the header lacks.
    """
    cdef object lines
    cdef dict numbers  # of the contigs
    cdef bytes contig
    cdef int32_t contig_number
    cdef char[::1] buffer

    def __cinit__(self, lines, int64_t n_lines, int n_samples):
        self.lines, self.count, self.numbers = iter(lines), n_lines, {}
        self.buffer = bytearray(1)
        text = bytearray(
            b"##fileformat=VCFv4.4\n##contig=<ID=c>\n"
            b'##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
            b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"
            + "\t".join(map(str, range(n_samples))).encode() + b"\n")
        self.header = self.htslib.bcf_hdr_init(b"r")
        if not self.header or self.htslib.bcf_hdr_parse(self.header, text):
            raise ValueError("htslib refused the header")

    cdef bint read(self, bcf1_t* record) except -1:
        cdef Py_ssize_t length = 0, name_length
        cdef const char* text = NULL
        cdef bint is_ended = True
        while not length:
            line = next(self.lines, None)
            if line is None:
                return False
            self.count += 1
            text = PyUnicode_AsUTF8AndSize(line, &length)
            is_ended = length and text[length - 1] == b"\n"
            while length and text[length - 1] in b"\n\t ":
                length -= 1
        if not (is_ended or ends_with_genotype(line)):
            raise self.fault(
                "has no line end, so the file may be cut short. Copy it again or, if it is "
                "complete, add the line end.")
        self.check_columns(text, length)
        name_length = <const char*>memchr(text, b"\t", length) - text
        self.enter_contig(text, name_length)
        # With this much room to spare, htslib does not move the buffer.
        if self.buffer.shape[0] < length + 64:
            self.buffer = bytearray(2 * length + 64)
        cdef kstring_t copy = kstring_t(
            1 + length - name_length, self.buffer.shape[0], &self.buffer[0])
        copy.text[0], copy.text[copy.length] = b"c", 0
        memcpy(copy.text + 1, text + name_length, length - name_length)
        if self.htslib.vcf_parse(&copy, self.header, record):
            raise self.fault(
                "is not a valid record. Check that POS is a whole number, and that each sample "
                "has a genotype such as 0/1 and no more fields than FORMAT lists.")
        record.rid = self.contig_number
        return True

    cdef int check_columns(self, const char* text, Py_ssize_t length) except -1:
        """htslib passes over surplus samples, and over a line that ends before FORMAT."""
        cdef int found = 1, expected = FIXED_COLUMNS + self.header.n[BCF_DT_SAMPLE]
        cdef Py_ssize_t place
        if text[0] == b"#":
            raise self.fault("is a header line among the records. Join VCFs with bcftools concat.")
        for place in range(length):
            found += text[place] == b"\t"
        if found != expected:
            raise self.fault(
                f"has {found} columns, but the header has {expected}. Check that the file is "
                "complete, and that tabs separate its columns.")
        return 0

    cdef int enter_contig(self, const char* name, Py_ssize_t length) except -1:
        if self.contig is None or length != len(self.contig) or memcmp(
                name, <const char*>self.contig, length):
            self.contig = name[:length]
            self.contig_number = self.numbers.setdefault(self.contig, len(self.contigs))
            if self.contig_number == len(self.contigs):
                self.contigs.append(self.contig.decode())
        return 0

    cdef fault(self, str complaint):
        return InputError(f"Line {self.count} {complaint}")


cdef bint ends_with_genotype(str line) except -1:
    """Whether the last field is plainly whole: a bare genotype, as long as the one before it."""
    fields = line.rsplit("\t", 2)[1:]
    return len(fields) == 2 and len(fields[0]) == len(fields[1]) and ":" not in fields[1]


@cython.final
cdef class BcfRecords(Records):
    """From a binary stream, compressed with bgzip or not at all."""
    cdef object stream
    cdef object error  # raised by the stream while htslib was reading
    cdef void* file
    cdef readonly list samples
    cdef readonly dict lengths

    def __cinit__(self, stream):
        self.stream = stream
        cdef hFILE* source = self.htslib.hfile_init(sizeof(hFILE), b"r", 0)
        if not source:
            raise MemoryError()
        source.backend, source.owner = &STREAM_BACKEND, <void*>self
        self.file = self.htslib.hts_hopen(source, b"-", b"r")
        if self.file:
            self.header = self.htslib.bcf_hdr_read(self.file)
        else:
            self.htslib.hclose_abruptly(source)
        if not self.header:
            raise self.error or InputError(
                "Cannot read the header of this BCF: it is damaged, or names a sample twice. "
                "Copy the file again, or give each sample its own name.")
        self.samples, self.contigs = self.names(BCF_DT_SAMPLE), self.names(BCF_DT_CTG)
        self.lengths = {
            name: self.header.id[BCF_DT_CTG][number].info[0]
            for number, name in enumerate(self.contigs) if name}

    def __dealloc__(self):
        if self.file:
            self.htslib.hts_close(self.file)

    cdef list names(self, int kind):
        """A number that the header skips has an empty name."""
        cdef bcf_idpair_t* pairs = self.header.id[kind]
        return [
            pairs[number].key.decode("utf-8", "replace") if pairs[number].key else ""
            for number in range(self.header.n[kind])]

    cdef bint read(self, bcf1_t* record) except -1:
        cdef int status = self.htslib.bcf_read(self.file, self.header, record)
        self.count += 1
        if self.error is not None:
            raise self.error
        if status == -1:
            return False
        if status or count_samples(record) not in (0, self.header.n[BCF_DT_SAMPLE]):
            raise InputError(
                f"Cannot read record {self.count:,} of this BCF. The file is damaged or cut "
                "short: copy it again.")
        return True


# htslib's interface for plug-ins (hfile_internal.h), through which it reads a Python stream.
cdef struct Backend:
    ssize_t (*read)(hFILE*, void*, size_t) noexcept
    void* write
    off_t (*seek)(hFILE*, off_t, int) noexcept
    void* flush
    int (*close)(hFILE*) noexcept


cdef ssize_t read_stream(hFILE* source, void* buffer, size_t size) noexcept:
    global errno
    cdef BcfRecords owner = <BcfRecords>source.owner
    try:
        return owner.stream.readinto(PyMemoryView_FromMemory(<char*>buffer, size, PyBUF_WRITE))
    except BaseException as error:  # Ctrl-C too
        owner.error = error
    errno = EIO
    return -1


cdef off_t refuse_to_seek(hFILE* source, off_t offset, int whence) noexcept:
    global errno
    errno = ESPIPE
    return -1


cdef int leave_open(hFILE* source) noexcept:
    return 0


cdef Backend STREAM_BACKEND = Backend(read_stream, NULL, refuse_to_seek, NULL, leave_open)
