; What the first release's `rocprof-py cc -S --cuda-device-only` made of the kernel in program.c. Never made again.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"
	.amdhsa_code_object_version 6
	.text
	.protected	fill
	.globl	fill
	.p2align	8
	.type	fill,@function
fill:
.Lfunc_begin0:
	v_mov_b32_e32 v9, 0
	s_getpc_b64 s[0:1]
	s_add_u32 s0, s0, _ZN9__rocprof4heapE@rel32@lo+36
	s_addc_u32 s1, s1, _ZN9__rocprof4heapE@rel32@hi+44
	global_load_dwordx2 v[4:5], v9, s[0:1] glc
	s_waitcnt vmcnt(0)
	buffer_wbinvl1_vol
	s_load_dwordx2 s[2:3], s[4:5], 0x0
	s_mov_b64 s[0:1], 0
	s_branch .LBB0_2
.LBB0_1:
	s_or_b64 exec, exec, s[12:13]
	s_and_b64 s[10:11], exec, s[10:11]
	s_or_b64 s[0:1], s[10:11], s[0:1]
	s_andn2_b64 s[6:7], s[6:7], exec
	s_and_b64 s[10:11], s[8:9], exec
	s_or_b64 s[6:7], s[6:7], s[10:11]
	s_andn2_b64 exec, exec, s[0:1]
	s_cbranch_execz .LBB0_6
.LBB0_2:
	v_mov_b32_e32 v8, v4
	v_cmp_ne_u64_e32 vcc, 0, v[8:9]
	v_mov_b32_e32 v1, 3
	s_and_saveexec_b64 s[10:11], vcc
	s_cbranch_execz .LBB0_4
	s_getpc_b64 s[12:13]
	s_add_u32 s12, s12, _ZN9__rocprof4heapE@rel32@lo+264
	s_addc_u32 s13, s13, _ZN9__rocprof4heapE@rel32@hi+272
	v_mov_b32_e32 v1, s13
	v_add_co_u32_e32 v2, vcc, s12, v8
	v_addc_co_u32_e32 v3, vcc, 0, v1, vcc
	global_load_dword v2, v[2:3], off
	v_mov_b32_e32 v3, v5
	s_getpc_b64 s[12:13]
	s_add_u32 s12, s12, _ZN9__rocprof4heapE@rel32@lo+36
	s_addc_u32 s13, s13, _ZN9__rocprof4heapE@rel32@hi+44
	s_waitcnt vmcnt(0) lgkmcnt(0)
	global_atomic_cmpswap_x2 v[2:3], v9, v[2:5], s[12:13] glc
	s_waitcnt vmcnt(0)
	buffer_wbinvl1_vol
	s_getpc_b64 s[12:13]
	s_add_u32 s12, s12, _ZN9__rocprof4heapE@rel32@lo+276
	s_addc_u32 s13, s13, _ZN9__rocprof4heapE@rel32@hi+284
	v_mov_b32_e32 v1, s13
	v_add_co_u32_e32 v8, vcc, s12, v8
	v_addc_co_u32_e32 v10, vcc, 0, v1, vcc
	v_cmp_eq_u64_e32 vcc, v[2:3], v[4:5]
	v_cndmask_b32_e64 v1, 0, 1, vcc
	v_cndmask_b32_e32 v7, v7, v10, vcc
	v_cndmask_b32_e32 v6, v6, v8, vcc
	v_pk_mov_b32 v[4:5], v[2:3], v[2:3] op_sel:[0,1]
.LBB0_4:
	s_or_b64 exec, exec, s[10:11]
	v_cmp_gt_i32_e32 vcc, 3, v1
	s_mov_b64 s[10:11], -1
	s_or_b64 s[8:9], s[8:9], exec
	s_and_saveexec_b64 s[12:13], vcc
	s_cbranch_execz .LBB0_1
	v_cmp_ne_u32_e32 vcc, 0, v1
	s_andn2_b64 s[8:9], s[8:9], exec
	s_orn2_b64 s[10:11], vcc, exec
	s_branch .LBB0_1
.LBB0_6:
	s_or_b64 exec, exec, s[0:1]
	s_xor_b64 s[0:1], s[6:7], -1
	s_and_saveexec_b64 s[6:7], s[0:1]
	s_xor_b64 s[0:1], exec, s[6:7]
	s_andn2_saveexec_b64 s[0:1], s[0:1]
	s_cbranch_execz .LBB0_10
	s_mov_b64 s[8:9], exec
	v_mbcnt_lo_u32_b32 v1, s8, 0
	v_mbcnt_hi_u32_b32 v1, s9, v1
	v_cmp_eq_u32_e32 vcc, 0, v1
	s_and_saveexec_b64 s[6:7], vcc
	s_cbranch_execz .LBB0_9
	s_bcnt1_i32_b64 s8, s[8:9]
	s_lshl_b32 s8, s8, 5
	v_mov_b32_e32 v2, s8
	v_mov_b32_e32 v3, 0
	s_getpc_b64 s[8:9]
	s_add_u32 s8, s8, _ZN9__rocprof4heapE@rel32@lo+260
	s_addc_u32 s9, s9, _ZN9__rocprof4heapE@rel32@hi+268
	global_atomic_add_x2 v[2:3], v3, v[2:3], s[8:9] glc
.LBB0_9:
	s_or_b64 exec, exec, s[6:7]
	s_waitcnt vmcnt(0)
	v_readfirstlane_b32 s6, v3
	v_readfirstlane_b32 s7, v2
	v_mov_b32_e32 v2, s7
	v_mov_b32_e32 v3, s6
	v_mad_u64_u32 v[2:3], s[6:7], v1, 32, v[2:3]
	s_getpc_b64 s[6:7]
	s_add_u32 s6, s6, _ZN9__rocprof4heapE@rel32@lo+292
	s_addc_u32 s7, s7, _ZN9__rocprof4heapE@rel32@hi+300
	v_mov_b32_e32 v4, s7
	v_add_co_u32_e32 v6, vcc, s6, v2
	v_add_u32_e32 v1, 16, v2
	v_addc_co_u32_e32 v7, vcc, v3, v4, vcc
	s_getpc_b64 s[6:7]
	s_add_u32 s6, s6, _ZN9__rocprof4heapE@rel32@lo+260
	s_addc_u32 s7, s7, _ZN9__rocprof4heapE@rel32@hi+268
	v_mov_b32_e32 v2, 4
	global_store_dword v1, v2, s[6:7]
.LBB0_10:
	s_or_b64 exec, exec, s[0:1]
	v_mul_u32_u24_e32 v1, 3, v0
	global_store_dword v[6:7], v1, off
	flat_load_dword v1, v[6:7] glc
	s_waitcnt vmcnt(0)
	s_load_dword s8, s[4:5], 0x8
	s_add_u32 s6, s4, 8
	s_addc_u32 s7, s5, 0
	v_lshlrev_b32_e32 v3, 2, v0
	s_getpc_b64 s[0:1]
	s_add_u32 s0, s0, _ZN9__rocprof4heapE@rel32@lo+276
	s_addc_u32 s1, s1, _ZN9__rocprof4heapE@rel32@hi+284
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, _ZN9__rocprof4heapE@rel32@lo+260
	s_addc_u32 s5, s5, _ZN9__rocprof4heapE@rel32@hi+268
	v_subrev_u32_e32 v2, s0, v6
	v_mov_b32_e32 v5, 0
	s_waitcnt lgkmcnt(0)
	v_add_u32_e32 v1, s8, v1
	global_store_dword v3, v1, s[2:3]
	global_load_dword v4, v2, s[4:5]
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, _ZN9__rocprof4heapE@rel32@lo+4
	s_addc_u32 s5, s5, _ZN9__rocprof4heapE@rel32@hi+12
	v_mov_b32_e32 v1, s5
	s_waitcnt vmcnt(0)
	v_lshlrev_b64 v[4:5], 3, v[4:5]
	v_add_co_u32_e32 v6, vcc, s4, v4
	v_addc_co_u32_e32 v7, vcc, v5, v1, vcc
	global_load_dwordx2 v[4:5], v[6:7], off glc
	s_waitcnt vmcnt(0)
	buffer_wbinvl1_vol
	v_mov_b32_e32 v1, s1
	v_add_co_u32_e32 v8, vcc, s0, v2
	v_addc_co_u32_e32 v9, vcc, 0, v1, vcc
	s_mov_b64 s[4:5], 0
	v_add_co_u32_e32 v2, vcc, 0, v2
.LBB0_11:
	global_store_dword v[8:9], v4, off offset:-12
	v_addc_co_u32_e64 v3, s[0:1], 1, v5, vcc
	s_waitcnt vmcnt(0)
	global_atomic_cmpswap_x2 v[10:11], v[6:7], v[2:5], off glc
	s_waitcnt vmcnt(0)
	buffer_wbinvl1_vol
	v_cmp_eq_u64_e64 s[0:1], v[10:11], v[4:5]
	s_or_b64 s[4:5], s[0:1], s[4:5]
	v_pk_mov_b32 v[4:5], v[10:11], v[10:11] op_sel:[0,1]
	s_andn2_b64 exec, exec, s[4:5]
	s_cbranch_execnz .LBB0_11
	s_or_b64 exec, exec, s[4:5]
	v_cmp_eq_u32_e32 vcc, 5, v0
	s_and_saveexec_b64 s[0:1], vcc
	s_cbranch_execz .LBB0_17
	s_load_dwordx2 s[4:5], s[6:7], 0x48
	v_mov_b32_e32 v0, 0
	global_load_dword v0, v0, s[2:3] offset:20
	s_waitcnt lgkmcnt(0)
	v_pk_mov_b32 v[2:3], s[4:5], s[4:5] op_sel:[0,1]
	flat_load_dword v4, v[2:3] glc
	flat_load_dword v1, v[2:3] offset:4
	v_pk_mov_b32 v[2:3], 0, 0
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_cmp_le_u32_e32 vcc, v4, v1
	s_and_saveexec_b64 s[0:1], vcc
	s_cbranch_execz .LBB0_15
	v_mov_b32_e32 v4, 28
	v_pk_mov_b32 v[2:3], s[4:5], s[4:5] op_sel:[0,1]
	flat_atomic_add v2, v[2:3], v4 glc
	v_mov_b32_e32 v3, s5
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_add_u32_e32 v4, 28, v2
	v_add_co_u32_e32 v2, vcc, s4, v2
	v_addc_co_u32_e32 v3, vcc, 0, v3, vcc
	v_add_co_u32_e32 v2, vcc, 8, v2
	v_addc_co_u32_e32 v3, vcc, 0, v3, vcc
	v_cmp_le_u32_e32 vcc, v4, v1
	v_cndmask_b32_e32 v3, 0, v3, vcc
	v_cndmask_b32_e32 v2, 0, v2, vcc
.LBB0_15:
	s_or_b64 exec, exec, s[0:1]
	v_cmp_ne_u64_e32 vcc, 0, v[2:3]
	s_and_b64 exec, exec, vcc
	s_cbranch_execz .LBB0_17
	v_mov_b32_e32 v1, 0x72
	v_mov_b32_e32 v7, 0
	global_store_dword v[2:3], v1, off
	v_mov_b32_e32 v4, 0xc0ca737c
	v_mov_b32_e32 v5, 0xc2a386e1
	v_mov_b32_e32 v6, 0x656e616c
	v_mov_b32_e32 v1, v7
	global_store_dwordx4 v[2:3], v[4:7], off offset:4
	global_store_dwordx2 v[2:3], v[0:1], off offset:20
.LBB0_17:
	s_endpgm
	.section	.rodata,"a",@progbits
	.p2align	6, 0x0
	.amdhsa_kernel fill
		.amdhsa_group_segment_fixed_size 0
		.amdhsa_private_segment_fixed_size 0
		.amdhsa_kernarg_size 264
		.amdhsa_user_sgpr_count 6
		.amdhsa_user_sgpr_private_segment_buffer 1
		.amdhsa_user_sgpr_dispatch_ptr 0
		.amdhsa_user_sgpr_queue_ptr 0
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_dispatch_id 0
		.amdhsa_user_sgpr_flat_scratch_init 0
		.amdhsa_user_sgpr_kernarg_preload_length 0
		.amdhsa_user_sgpr_kernarg_preload_offset 0
		.amdhsa_user_sgpr_private_segment_size 0
		.amdhsa_uses_dynamic_stack 0
		.amdhsa_system_sgpr_private_segment_wavefront_offset 0
		.amdhsa_system_sgpr_workgroup_id_x 1
		.amdhsa_system_sgpr_workgroup_id_y 0
		.amdhsa_system_sgpr_workgroup_id_z 0
		.amdhsa_system_sgpr_workgroup_info 0
		.amdhsa_system_vgpr_workitem_id 0
		.amdhsa_next_free_vgpr 12
		.amdhsa_next_free_sgpr 14
		.amdhsa_accum_offset 12
		.amdhsa_reserve_vcc 1
		.amdhsa_reserve_flat_scratch 0
		.amdhsa_float_round_mode_32 0
		.amdhsa_float_round_mode_16_64 0
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_float_denorm_mode_16_64 3
		.amdhsa_dx10_clamp 1
		.amdhsa_ieee_mode 1
		.amdhsa_fp16_overflow 0
		.amdhsa_tg_split 0
		.amdhsa_exception_fp_ieee_invalid_op 0
		.amdhsa_exception_fp_denorm_src 0
		.amdhsa_exception_fp_ieee_div_zero 0
		.amdhsa_exception_fp_ieee_overflow 0
		.amdhsa_exception_fp_ieee_underflow 0
		.amdhsa_exception_fp_ieee_inexact 0
		.amdhsa_exception_int_div_zero 0
	.end_amdhsa_kernel
	.text
.Lfunc_end0:
	.size	fill, .Lfunc_end0-fill
	.set fill.num_vgpr, 12
	.set fill.num_agpr, 0
	.set fill.numbered_sgpr, 14
	.set fill.private_seg_size, 0
	.set fill.uses_vcc, 1
	.set fill.uses_flat_scratch, 0
	.set fill.has_dyn_sized_stack, 0
	.set fill.has_recursion, 0
	.set fill.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
	.text
	.p2alignl 6, 3212836864
	.fill 256, 4, 3212836864
	.section	.AMDGPU.gpr_maximums,"",@progbits
	.set amdgpu.max_num_vgpr, 0
	.set amdgpu.max_num_agpr, 0
	.set amdgpu.max_num_sgpr, 0
	.text
	.type	__hip_cuid_a212dd6f744ffbcd,@object
	.section	.bss,"aw",@nobits
	.globl	__hip_cuid_a212dd6f744ffbcd
__hip_cuid_a212dd6f744ffbcd:
	.byte	0
	.size	__hip_cuid_a212dd6f744ffbcd, 1
	.protected	_ZN9__rocprof4heapE
	.type	_ZN9__rocprof4heapE,@object
	.weak	_ZN9__rocprof4heapE
	.p2align	4, 0x0
_ZN9__rocprof4heapE:
	.zero	8388880
	.size	_ZN9__rocprof4heapE, 8388880
	.type	__hip_cuid_3296cd156ccc2427,@object
	.comm	__hip_cuid_3296cd156ccc2427,1,0
	.section	".note.GNU-stack","",@progbits
	.addrsig
	.addrsig_sym __hip_cuid_a212dd6f744ffbcd
	.addrsig_sym _ZN9__rocprof4heapE
	.addrsig_sym __hip_cuid_3296cd156ccc2427
	.amdgpu_metadata
---
amdhsa.kernels:
  - .agpr_count:     0
    .args:
      - .address_space:  global
        .offset:         0
        .size:           8
        .value_kind:     global_buffer
      - .offset:         8
        .size:           4
        .value_kind:     hidden_block_count_x
      - .offset:         12
        .size:           4
        .value_kind:     hidden_block_count_y
      - .offset:         16
        .size:           4
        .value_kind:     hidden_block_count_z
      - .offset:         20
        .size:           2
        .value_kind:     hidden_group_size_x
      - .offset:         22
        .size:           2
        .value_kind:     hidden_group_size_y
      - .offset:         24
        .size:           2
        .value_kind:     hidden_group_size_z
      - .offset:         26
        .size:           2
        .value_kind:     hidden_remainder_x
      - .offset:         28
        .size:           2
        .value_kind:     hidden_remainder_y
      - .offset:         30
        .size:           2
        .value_kind:     hidden_remainder_z
      - .offset:         48
        .size:           8
        .value_kind:     hidden_global_offset_x
      - .offset:         56
        .size:           8
        .value_kind:     hidden_global_offset_y
      - .offset:         64
        .size:           8
        .value_kind:     hidden_global_offset_z
      - .offset:         72
        .size:           2
        .value_kind:     hidden_grid_dims
      - .offset:         80
        .size:           8
        .value_kind:     hidden_printf_buffer
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 264
    .max_flat_workgroup_size: 1024
    .name:           fill
    .private_segment_fixed_size: 0
    .sgpr_count:     18
    .sgpr_spill_count: 0
    .symbol:         fill.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count:     12
    .vgpr_spill_count: 0
    .wavefront_size: 64
amdhsa.printf:
  - "0:0:c2a386e1c0ca737c,%s %d\n"
amdhsa.target:   amdgcn-amd-amdhsa--gfx90a
amdhsa.version:
  - 1
  - 2
...
	.end_amdgpu_metadata
