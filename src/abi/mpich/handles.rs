//! The predefined handles of MPICH's ABI. The first of each kind is its null handle.

handles! {
    Op {
        MPI_OP_NULL = 0x18000000,
        MPI_SUM = 0x58000003,
        MPI_MIN = 0x58000002,
        MPI_MAX = 0x58000001,
        MPI_PROD = 0x58000004,
        MPI_BAND = 0x58000006,
        MPI_BOR = 0x58000008,
        MPI_BXOR = 0x5800000a,
        MPI_LAND = 0x58000005,
        MPI_LOR = 0x58000007,
        MPI_LXOR = 0x58000009,
        MPI_MINLOC = 0x5800000b,
        MPI_MAXLOC = 0x5800000c,
        MPI_REPLACE = 0x5800000d,
        MPI_NO_OP = 0x5800000e,
    }
    Comm {
        MPI_COMM_NULL = 0x04000000,
        MPI_COMM_WORLD = 0x44000000,
        MPI_COMM_SELF = 0x44000001,
    }
    Group {
        MPI_GROUP_NULL = 0x08000000,
        MPI_GROUP_EMPTY = 0x48000000,
    }
    Win {
        MPI_WIN_NULL = 0x20000000,
    }
    File {
        MPI_FILE_NULL = 0x00000000,
    }
    Session {
        MPI_SESSION_NULL = 0x38000000,
    }
    Message {
        MPI_MESSAGE_NULL = 0x2c000000,
        MPI_MESSAGE_NO_PROC = 0x6c000000,
    }
    Info {
        MPI_INFO_NULL = 0x1c000000,
        MPI_INFO_ENV = 0x5c000001,
    }
    Errhandler {
        MPI_ERRHANDLER_NULL = 0x14000000,
        MPI_ERRORS_ARE_FATAL = 0x54000000,
        MPI_ERRORS_ABORT = 0x54000003,
        MPI_ERRORS_RETURN = 0x54000001,
        MPIR_ERRORS_THROW_EXCEPTIONS = 0x54000002,
    }
    Request {
        MPI_REQUEST_NULL = 0x2c000000,
    }
    Datatype {
        MPI_DATATYPE_NULL = 0x0c000000,
        MPI_AINT = 0x4c000843,
        MPI_COUNT = 0x4c000845,
        MPI_OFFSET = 0x4c000844,
        MPI_PACKED = 0x4c00010f,
        MPI_SHORT = 0x4c000203,
        MPI_INT = 0x4c000405,
        MPI_LONG = 0x4c000807,
        MPI_LONG_LONG_INT = 0x4c000809,
        MPI_UNSIGNED_SHORT = 0x4c000204,
        MPI_UNSIGNED = 0x4c000406,
        MPI_UNSIGNED_LONG = 0x4c000808,
        MPI_UNSIGNED_LONG_LONG = 0x4c000819,
        MPI_FLOAT = 0x4c00040a,
        MPI_C_COMPLEX = 0x4c000840,
        MPI_CXX_FLOAT_COMPLEX = 0x4c000834,
        MPI_DOUBLE = 0x4c00080b,
        MPI_C_DOUBLE_COMPLEX = 0x4c001041,
        MPI_CXX_DOUBLE_COMPLEX = 0x4c001035,
        MPI_LOGICAL = 0x4c00041d,
        MPI_INTEGER = 0x4c00041b,
        MPI_REAL = 0x4c00041c,
        MPI_COMPLEX = 0x4c00081e,
        MPI_DOUBLE_PRECISION = 0x4c00081f,
        MPI_DOUBLE_COMPLEX = 0x4c001022,
        MPI_CHARACTER = 0x4c00011a,
        MPI_LONG_DOUBLE = 0x4c00100c,
        MPI_C_LONG_DOUBLE_COMPLEX = 0x4c002042,
        MPI_CXX_LONG_DOUBLE_COMPLEX = 0x4c002036,
        MPI_FLOAT_INT = 0x8c000000,
        MPI_DOUBLE_INT = 0x8c000001,
        MPI_LONG_INT = 0x8c000002,
        MPI_2INT = 0x4c000816,
        MPI_SHORT_INT = 0x8c000003,
        MPI_LONG_DOUBLE_INT = 0x8c000004,
        MPI_2REAL = 0x4c000821,
        MPI_2DOUBLE_PRECISION = 0x4c001023,
        MPI_2INTEGER = 0x4c000820,
        MPI_C_BOOL = 0x4c00013f,
        MPI_CXX_BOOL = 0x4c000133,
        MPI_WCHAR = 0x4c00040e,
        MPI_INT8_T = 0x4c000137,
        MPI_UINT8_T = 0x4c00013b,
        MPI_CHAR = 0x4c000101,
        MPI_SIGNED_CHAR = 0x4c000118,
        MPI_UNSIGNED_CHAR = 0x4c000102,
        MPI_BYTE = 0x4c00010d,
        MPI_INT16_T = 0x4c000238,
        MPI_UINT16_T = 0x4c00023c,
        MPI_INT32_T = 0x4c000439,
        MPI_UINT32_T = 0x4c00043d,
        MPI_INT64_T = 0x4c00083a,
        MPI_UINT64_T = 0x4c00083e,
        MPI_LOGICAL1 = 0x4c000147,
        MPI_INTEGER1 = 0x4c00012d,
        MPI_LOGICAL2 = 0x4c000248,
        MPI_INTEGER2 = 0x4c00022f,
        MPI_REAL2 = 0x4c000226,
        MPI_LOGICAL4 = 0x4c000449,
        MPI_INTEGER4 = 0x4c000430,
        MPI_REAL4 = 0x4c000427,
        MPI_COMPLEX4 = 0x4c00042e,
        MPI_LOGICAL8 = 0x4c00084a,
        MPI_INTEGER8 = 0x4c000831,
        MPI_REAL8 = 0x4c000829,
        MPI_COMPLEX8 = 0x4c000828,
        MPI_LOGICAL16 = 0x4c00104b,
        MPI_INTEGER16 = 0x4c001032,
        MPI_REAL16 = 0x4c00102b,
        MPI_COMPLEX16 = 0x4c00102a,
        MPI_COMPLEX32 = 0x4c00202c,
        MPIX_C_FLOAT16 = 0x4c000246,
        MPIX_BFLOAT16 = 0x4c00024c,
        MPI_LB = 0x4c000010,
        MPI_UB = 0x4c000011,
    }
}
