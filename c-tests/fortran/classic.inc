! The body of a module that checks a binding whose handles are integers.
  integer, parameter :: wide = MPI_ADDRESS_KIND
  integer :: rank, ranks, last, left, right, ierr
  integer :: seen_handle, seen_code
  integer(kind=wide) :: deleted = 0
contains
  subroutine begin()
    integer :: provided
    logical :: flag
    call MPI_Initialized(flag, ierr)
    call check(.not. flag, 'not initialized')
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, ierr)
    call check(ierr == MPI_SUCCESS .and. provided >= MPI_THREAD_FUNNELED, 'the level of threads')
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
    last = ranks - 1
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    call check(MPI_Wtick() > 0 .and. MPI_Wtick() < 1, 'a function')
  end subroutine

  subroutine run_all()
    call messages()
    call indices()
    call arrays_of_handles()
    call buffers()
    call strings()
    call topologies()
    call attributes()
    call callbacks()
    call windows()
    call files()
    call MPI_Finalize(ierr)
  end subroutine

  subroutine messages()
    integer :: status(MPI_STATUS_SIZE), statuses(MPI_STATUS_SIZE, 2), requests(2), count
    integer, volatile :: got
    double precision :: halves(4)
    call MPI_Sendrecv([0.5d0, 1.5d0] + rank, 2, MPI_DOUBLE_PRECISION, right, 7, halves, 4, MPI_DOUBLE_PRECISION, &
      MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, status, ierr)
    call MPI_Get_count(status, MPI_DOUBLE_PRECISION, count, ierr)
    call check(status(MPI_SOURCE) == left .and. status(MPI_TAG) == 7 .and. count == 2, 'a status')
    call check(halves(2) == 1.5d0 + left, 'a message')
    call MPI_Isend(rank, 1, MPI_INTEGER, right, 8, MPI_COMM_WORLD, requests(1), ierr)
    call MPI_Irecv(got, 1, MPI_INTEGER, left, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), ierr)
    call MPI_Waitall(2, requests, statuses, ierr)
    call check(got == left .and. statuses(MPI_TAG, 2) == 8 .and. all(requests == MPI_REQUEST_NULL), 'statuses')
    call MPI_Irecv(got, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, requests(1), ierr)
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, 0, 9, count, 1, MPI_INTEGER, MPI_PROC_NULL, 9, MPI_COMM_SELF, &
      MPI_STATUS_IGNORE, ierr)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
    call check(all(MPI_STATUS_IGNORE == 0) .and. all(MPI_STATUSES_IGNORE == 0), 'ignored statuses stay unwritten')
  end subroutine

  subroutine indices()
    integer :: requests(3), index, count, found(3)
    logical :: flag
    requests = MPI_REQUEST_NULL
    call MPI_Ibarrier(MPI_COMM_SELF, requests(1), ierr)
    call MPI_Waitany(3, requests, index, MPI_STATUS_IGNORE, ierr)
    call check(index == 1, 'an index counts from 1')
    call MPI_Ibarrier(MPI_COMM_SELF, requests(3), ierr)
    found = -5
    call MPI_Waitsome(3, requests, count, found, MPI_STATUSES_IGNORE, ierr)
    call check(count == 1 .and. found(1) == 3, 'indices count from 1')
    call MPI_Testany(3, requests, index, flag, MPI_STATUS_IGNORE, ierr)
    call MPI_Testsome(3, requests, count, found, MPI_STATUSES_IGNORE, ierr)
    call check(flag .and. count == MPI_UNDEFINED, 'no index')
  end subroutine

  subroutine arrays_of_handles()
    integer, parameter :: many = 50
    integer, volatile :: got(many)
    integer :: requests(many), made(many), each, pair, comm, counts(3), types(3)
    integer :: sent(ranks), received(ranks), ones(ranks), offsets(ranks), integers(ranks)
    integer(kind=wide) :: addresses(2)
    do each = 1, many
      call MPI_Recv_init(got(each), 1, MPI_INTEGER, left, each, MPI_COMM_WORLD, requests(each), ierr)
    end do
    made = requests
    call MPI_Startall(many, requests, ierr)
    do each = 1, many
      call MPI_Send(-each, 1, MPI_INTEGER, right, each, MPI_COMM_WORLD, ierr)
    end do
    call MPI_Waitall(many, requests, MPI_STATUSES_IGNORE, ierr)
    call check(all(got == [(-each, each=1, many)]) .and. all(requests == made), 'persistent requests keep their handles')

    call MPI_Type_create_struct(2, [1, 1], [0_wide, 8_wide], [MPI_REAL, MPI_DOUBLE_PRECISION], pair, ierr)
    call MPI_Type_get_contents(pair, 3, 2, 2, counts, addresses, types, ierr)
    call check(all(types(:2) == [MPI_REAL, MPI_DOUBLE_PRECISION]), "a datatype's parts")

    ones = 1
    integers = MPI_INTEGER
    offsets = [(4 * each, each=0, last)]
    sent = [(10 * rank + each, each=0, last)]
    call MPI_Alltoallw(sent, ones, offsets, integers, received, ones, offsets, integers, MPI_COMM_WORLD, ierr)
    call check(all(received == [(10 * each + rank, each=0, last)]), 'a datatype for each rank')
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [MPI_DATATYPE_NULL], received, ones, offsets, integers, MPI_COMM_WORLD, ierr)
    call check(all(received == sent), 'a datatype for each rank, in place')

    ! Rank 0 sends to all, so it has more destinations than sources.
    each = merge(ranks, 0, rank == 0)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [0], MPI_UNWEIGHTED, each, offsets / 4, MPI_UNWEIGHTED, &
      MPI_INFO_NULL, .false., comm, ierr)
    call MPI_Neighbor_alltoallw(sent, ones, int(offsets, wide), integers, received, ones, [0_wide], integers, comm, ierr)
    call check(received(1) == rank, 'a datatype for each neighbour')
  end subroutine

  subroutine buffers()
    integer, volatile :: value
    integer :: sums(2), absolute, room(200), size, real10
    integer(kind=wide) :: address(1)
    real(kind=selected_real_kind(10)) :: precise
    logical :: flags(2)
    sums = [1, rank]
    call MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
    call check(all(sums == [ranks, ranks * last / 2]), 'MPI_IN_PLACE')
    call MPI_Allreduce([.true., rank < last], flags, 2, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, ierr)
    call check(flags(1) .and. .not. flags(2), 'logicals in a reduction')

    value = 100 + rank
    call MPI_Get_address(value, address(1), ierr)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, ierr)
    call MPI_Type_commit(absolute, ierr)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, last, MPI_COMM_WORLD, ierr)
    call check(value == 100 + last, 'MPI_BOTTOM')
    call MPI_Type_free(absolute, ierr)

    call MPI_Type_create_f90_real(10, MPI_UNDEFINED, real10, ierr)
    precise = 0.25
    call MPI_Allreduce(MPI_IN_PLACE, precise, 1, real10, MPI_SUM, MPI_COMM_WORLD, ierr)
    call check(precise * 4 == ranks, 'a selected kind')

    room = 0
    call MPI_Buffer_attach(room, 800, ierr)
    call MPI_Buffer_detach(room, size, ierr)
    call check(size == 800, 'a detached buffer')
  end subroutine

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=8) :: text
    integer :: info, length
    logical :: flag
    call MPI_Comm_set_name(MPI_COMM_SELF, 'just me   ', ierr)
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierr)
    call check(name == 'just me' .and. length == 7, 'a name, padded with blanks')
    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, '  colour ', ' dark red  ', ierr)
    call MPI_Info_get_nthkey(info, 0, text, ierr)
    call check(text == 'colour', 'a key loses its blanks')
    call MPI_Info_get(info, 'colour', 8, text, flag, ierr)
    call check(flag .and. text == 'dark red', 'a value that just fits')
    call MPI_Info_get_valuelen(info, 'shape', length, flag, ierr)
    call check(.not. flag, 'a missing key')
    call MPI_Info_free(info, ierr)
  end subroutine

  subroutine topologies()
    integer :: comm, dims(2), coords(2), incoming, outgoing
    logical :: periods(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [1, ranks], [.false., .true.], .false., comm, ierr)
    call MPI_Cart_get(comm, 2, dims, periods, coords, ierr)
    call check(.not. periods(1) .and. periods(2) .and. coords(2) == rank, 'arrays of logicals')
    call MPI_Comm_free(comm, ierr)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, &
      MPI_INFO_NULL, .false., comm, ierr)
    call MPI_Dist_graph_neighbors_count(comm, incoming, outgoing, weighted, ierr)
    call check(incoming == 1 .and. .not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Comm_free(comm, ierr)
  end subroutine

  subroutine add_state(comm, key, state, original, copy, flag, code)
    integer :: comm, key, code
    integer(kind=wide) :: state, original, copy
    logical :: flag
    copy = original + state
    flag = comm == MPI_COMM_SELF .and. key /= MPI_KEYVAL_INVALID
    code = MPI_SUCCESS
  end subroutine

  subroutine note_deleted(comm, key, value, state, code)
    integer :: comm, key, code
    integer(kind=wide) :: value, state
    deleted = value - state
    code = MPI_SUCCESS
  end subroutine

  subroutine attributes()
    integer(kind=wide), parameter :: large = 2_wide**40
    integer(kind=wide) :: value, state = 3
    integer :: key, old_key, dropped_key, copy, narrow
    logical :: flag
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, ierr)
    call MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, narrow, flag, ierr)
    call check(flag .and. value >= 32767 .and. value == narrow, 'a predefined attribute is a value')
    call MPI_Comm_create_keyval(add_state, note_deleted, key, state, ierr)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped_key, state, ierr)
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, old_key, 0, ierr)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, large, ierr)
    call MPI_Comm_set_attr(MPI_COMM_SELF, dropped_key, large, ierr)
    call MPI_Attr_put(MPI_COMM_SELF, old_key, -17, ierr)
    call MPI_Comm_dup(MPI_COMM_SELF, copy, ierr)
    call MPI_Comm_get_attr(copy, key, value, flag, ierr)
    call check(flag .and. value == large + 3, 'a copy callback')
    call MPI_Attr_get(copy, old_key, narrow, flag, ierr)
    call check(flag .and. narrow == -17, 'a default integer as an attribute')
    call MPI_Comm_get_attr(copy, dropped_key, value, flag, ierr)
    call check(.not. flag, 'an attribute that is not copied')
    call MPI_Comm_free(copy, ierr)
    call check(deleted == large, 'a delete callback')
  end subroutine

  subroutine concatenate(before, after, count, datatype)
    integer :: count, datatype, before(count), after(count)
    call check(datatype == MPI_INTEGER, "an operator's datatype")
    after = before * 10**ceiling(log10(real(after) + 0.5)) + after
  end subroutine

  subroutine note_error(handle, code)
    integer :: handle, code
    seen_handle = handle
    seen_code = code
  end subroutine

  subroutine query_request(state, status, code)
    integer(kind=wide) :: state
    integer :: status(MPI_STATUS_SIZE), code
    status(MPI_TAG) = int(state)
    call MPI_Status_set_cancelled(status, .false., code)
  end subroutine

  subroutine free_request(state, code)
    integer(kind=wide) :: state
    integer :: code
    deleted = state
    code = MPI_SUCCESS
  end subroutine

  subroutine cancel_request(state, complete, code)
    integer(kind=wide) :: state
    logical :: complete
    integer :: code
    if (.not. complete) state = state + 1
    code = MPI_SUCCESS
  end subroutine

  subroutine callbacks()
    integer :: op, digits, handler, comm, class, request, status(MPI_STATUS_SIZE), each
    integer(kind=wide) :: state = 40
    call MPI_Op_create(concatenate, .false., op, ierr)
    call MPI_Allreduce(rank + 1, digits, 1, MPI_INTEGER, op, MPI_COMM_WORLD, ierr)
    call check(digits == sum([(each * 10**(ranks - each), each=1, ranks)]), 'an operator')
    call MPI_Op_free(op, ierr)

    call MPI_Comm_dup(MPI_COMM_SELF, comm, ierr)
    call MPI_Comm_create_errhandler(note_error, handler, ierr)
    call MPI_Comm_set_errhandler(comm, handler, ierr)
    call MPI_Send(rank, 1, MPI_INTEGER, 5, 0, comm, each)
    call MPI_Error_class(seen_code, class, ierr)
    call check(seen_handle == comm .and. class == MPI_ERR_RANK .and. each /= MPI_SUCCESS, 'an error handler')

    call MPI_Grequest_start(query_request, free_request, cancel_request, state, request, ierr)
    call MPI_Cancel(request, ierr)
    call MPI_Grequest_complete(request, ierr)
    call MPI_Wait(request, status, ierr)
    call check(status(MPI_TAG) == 41 .and. deleted == 41, 'a generalized request')
  end subroutine

  subroutine windows()
    integer, volatile :: cells(2)
    integer :: win
    integer(kind=wide) :: size, base, address
    logical :: flag
    cells = -1
    call MPI_Win_create(cells, 8_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierr)
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, size, flag, ierr)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, base, flag, ierr)
    call MPI_Get_address(cells, address, ierr)
    call check(size == 8 .and. base == address, "a window's attributes")
    call MPI_Win_fence(0, win, ierr)
    call MPI_Put(rank, 1, MPI_INTEGER, right, 1_wide, 1, MPI_INTEGER, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call check(all(cells == [-1, left]), 'a put')
    call MPI_Win_free(win, ierr)
  end subroutine

  subroutine files()
    integer :: file, handler, got(ranks), each
    call MPI_File_open(MPI_COMM_WORLD, 'numbers   ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
      MPI_INFO_NULL, file, ierr)
    call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'native ', MPI_INFO_NULL, ierr)
    call MPI_File_set_atomicity(file, .true., ierr)
    call MPI_File_write_at_all(file, int(rank, MPI_OFFSET_KIND), rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE, ierr)
    call MPI_Barrier(MPI_COMM_WORLD, ierr)
    call MPI_File_read(file, got, ranks, MPI_INTEGER, MPI_STATUS_IGNORE, ierr)
    call check(all(got == [(each, each=0, last)]), 'a file')
    call MPI_File_create_errhandler(note_error, handler, ierr)
    call MPI_File_set_errhandler(file, handler, ierr)
    call MPI_File_call_errhandler(file, MPI_ERR_IO, ierr)
    call check(seen_code == MPI_ERR_IO, "a file's error handler")
    call MPI_File_close(file, ierr)
    call check(file == MPI_FILE_NULL, 'a closed file')
  end subroutine
